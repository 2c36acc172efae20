#!/bin/sh
# Installed as bin/stridefuzz. The program links LibTorch, and with another one the loader would stop it unexplained.
folder=$(dirname "$(readlink -f "$0")")/../libexec/stridefuzz
{
  IFS= read -r built
  IFS= read -r package
} <"$folder/pytorch"
found=$(sed -n "s/^__version__[^'\"]*['\"]\([^'\"]*\).*/\1/p" "$package/version.py" 2>/dev/null)

if [ "$found" != "$built" ]; then
  cat >&2 <<END
stridefuzz: this build is for PyTorch $built, but $package now has ${found:-none}.
Install stridefuzz again (with pip: --no-build-isolation --force-reinstall --no-cache-dir).
To test a PyTorch that keeps changing, install stridefuzz beside one that does not, and name the other with --python.
END
  case " $* " in *" --bisect "*) exit 128 ;; *) exit 3 ;; esac
fi
exec "$folder/stridefuzz" "$@"
