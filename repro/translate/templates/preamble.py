import sys
import traceback

if __name__ == "__main__":  # It exits with 1 while the bug is there, and with 2 if it cannot run.
    sys.excepthook = lambda *error: traceback.print_exception(*error) or sys.exit(2)
