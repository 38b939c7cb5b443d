#!/usr/bin/env bash
# Start this machine as a node of a small cluster, in a container named cgap.
set -euo pipefail

fail() {
  printf '%s\n' "$@" >&2
  exit 2
}

(($# >= 3)) || fail \
  "usage: $0 IMAGE HEAD_ADDRESS OWN_ADDRESS [DOCKER_OPTION...]" \
  "On the head, both addresses are the same. RAY_AUTH_TOKEN is the same on every machine."
image=$1 head=$2 own=$3
shift 3

token=${RAY_AUTH_TOKEN:-}
((${#token} >= 32)) || fail "RAY_AUTH_TOKEN needs at least 32 characters: openssl rand -hex 32"

addresses=$(hostname -I)
[[ " $addresses " == *" $own "* ]] || fail "$own is not among this machine's addresses: $addresses"

# Ray listens on every interface, whichever address it announces.
private='^(10\.|172\.(1[6-9]|2[0-9]|3[01])\.|192\.168\.|100\.(6[4-9]|[7-9][0-9]|1[01][0-9]|12[0-7])\.|f[cd])'
for address in $addresses; do
  [[ $address =~ $private || ${CGAP_FIREWALLED:-} == yes ]] || fail \
    "Ray's ports would be open on the public address $address." \
    "Close them with a firewall, then set CGAP_FIREWALLED=yes."
done

if [[ $head == "$own" ]]; then
  role=(--head --port=6379 --dashboard-host=127.0.0.1)
else
  role=("--address=$head:6379")
fi

# Ray's object store takes 30% of the memory, and moves to disk if /dev/shm is smaller. Only the
# pages in use cost anything.
memory=$(($(getconf _PHYS_PAGES) * $(getconf PAGE_SIZE)))

# The token is passed by name, which keeps it out of the process list.
exec docker run --detach --init --name cgap --restart unless-stopped --network host \
  --shm-size $((memory / 3)) --ulimit nofile=65536:65536 \
  --env RAY_AUTH_MODE=token --env RAY_AUTH_TOKEN "$@" \
  "$image" ray start "${role[@]}" "--node-ip-address=$own" --disable-usage-stats --block
