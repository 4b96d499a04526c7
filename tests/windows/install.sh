#!/usr/bin/env bash
# Builds Windows Python with Paddle under Wine, in the folder given. FOLDER/python then runs it.
set -euo pipefail
folder=$(realpath -m "${1:?usage: install.sh FOLDER}")
cd "$(dirname "$0")/../.."

if ! command -v micromamba >/dev/null; then
  echo "Windows Python comes from conda-forge. Install micromamba, then run this again." >&2
  exit 1
fi
if ! command -v wine >/dev/null || ! command -v ld >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root apt-get install -y -qq --no-install-recommends wine wine64 binutils >/dev/null
fi

rm -rf "$folder"
micromamba create -y -q -r "$folder/mamba" -p "$folder/windows" --platform win-64 --override-channels -c conda-forge \
  python=3.11 vc14_runtime vcomp14 ucrt
# From a copy, since pip builds in the source folder, where another environment may be building.
mkdir "$folder/source"
cp -r setup.py pyproject.toml README.md ppocr configs train_data_sample "$folder/source"
# pip reads environment markers for this machine, so it leaves out colorama.
packages="$folder/windows/Lib/site-packages"
"${PYTHON:-python3}" -m pip install -q --no-compile --platform win_amd64 --python-version 3.11 --only-binary=:all: \
  --target "$packages" "$folder/source[cpu,test]" colorama
rm -r "$folder/source" "$packages"/ppocr "$packages"/ppocr_trainer-*  # the tests use the clone's ppocr

# Packages written in Rust take their random numbers from a DLL that Wine 8 lacks. This one forwards to an older call.
printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$folder/prng.def"
ld -m i386pep --shared --entry 0 -o "$folder/windows/bcryptprimitives.dll" "$folder/prng.def"

# Wine takes the code page from the locale's name, and the encoding of file names from its content.
mkdir "$folder/locales"
cp -r /usr/lib/locale/C.[uU]* "$folder/locales/zh_CN.UTF-8"

cat >"$folder/python" <<'END'
#!/usr/bin/env bash
# WINE_LOCALE sets the code page: zh_CN.UTF-8 gives 936, and the default gives 1252.
set -o pipefail
here=$(dirname "$(realpath "$0")")
export WINEPREFIX="$here/prefix" WINEPATH="Z:$here/windows;Z:$here/windows/Library/bin" WINEDEBUG=-all
# NumPy calls crealf, which Wine 8's own ucrtbase lacks. Each stat would ask the mount manager, another process, for the
# drive's serial number. The rest would open dialogs.
export WINEDLLOVERRIDES='ucrtbase=n,b;mountmgr.sys=;mscoree=;mshtml=;winedbg.exe='
export LOCPATH="$here/locales"
unset DISPLAY PYTHONDONTWRITEBYTECODE PYTHONPATH PPOCR_TEST_MODELS
[ -d "$WINEPREFIX" ] || wine winecfg -v win10 </dev/null >/dev/null 2>&1
# Windows Python cannot start on every kind of Unix stream, but it can on pipes.
env LC_ALL="${WINE_LOCALE:-C.UTF-8}" wine "$here/windows/python.exe" "$@" </dev/null 2>&1 | cat
END
chmod +x "$folder/python"
"$folder/python" -W ignore -c 'import paddle, platform; print("Paddle", paddle.__version__, "on", platform.platform())'
