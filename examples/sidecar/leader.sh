#!/bin/bash
# Runs a short command again and again while it leads. It needs curl and jq.
# Usage: leader.sh STATE_DIR ELECTION COMMAND...
socket=$1/control.sock election=$2
shift 2

call() { curl --silent --fail --no-buffer --unix-socket "$socket" -X "$1" "http://localhost$2"; }
now_ms() { read -r seconds _ </proc/uptime && echo $((10#${seconds/./} * 10)); }

lead() {
  local campaign grace pause sent valid left
  read -r campaign DOYEN_TOKEN grace pause \
    < <(jq -r '[.campaign, .token // 0, .grace_ms, .ping_ms / 1000] | @tsv' <<<"$1")
  export DOYEN_TOKEN
  while sent=$(now_ms); do # a grant counts from here, however late it arrives
    valid=$(call POST "/v1/campaigns/$campaign/ping" | jq 'if .stop then 0 else .valid_ms end')
    left=$((sent + ${valid:-0} - $(now_ms) - 10)) # this clock ticks every 10 ms
    ((left > grace)) || break
    timeout --signal KILL "${left}e-3" "${@:2}" </dev/null
    sleep "$pause"
  done
  call DELETE "/v1/campaigns/$campaign" # only now that the work has stopped
}

while true; do
  while read -r event; do
    if [[ $(jq -r .event <<<"$event") == elected ]]; then lead "$event" "$@"; fi
  done < <(call POST "/v1/elections/$election/campaign")
  sleep 0.5
done
