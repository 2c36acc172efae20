"""Programs that no hunt wrote. A mutant counts if the ordinary ones still pass, and a witness goes silently wrong."""
