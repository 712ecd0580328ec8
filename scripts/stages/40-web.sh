# shellcheck shell=bash disable=SC2154
# The page: types, lint, and browser tests against the real server.
find_chromium() {
  local name
  for name in chromium chromium-browser google-chrome; do
    command -v "$name" && return
  done
}

if [ -z "${SPIKEFIT_CHROMIUM:-}" ] && ! SPIKEFIT_CHROMIUM=$(find_chromium); then
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    die "the page's tests need Chromium or Chrome. Put one on PATH, or set SPIKEFIT_CHROMIUM to its program."
  fi
  echo "spikefit: installing chromium with apt-get" >&2
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
  SPIKEFIT_CHROMIUM=$(find_chromium)
fi
export SPIKEFIT_CHROMIUM

build release product stand_in_driver
cd "$root/web" || exit
npm ci --prefer-offline --loglevel=error
npm run --silent check
npm run --silent test
