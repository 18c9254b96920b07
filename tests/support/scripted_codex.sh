#!/bin/sh
# A scripted stand-in for the codex CLI. It runs the next script of the plan whose marker the prompt holds.
case "$1" in
exec) [ "$2" != --help ] || exit 0 ;;
sandbox) exit 0 ;;
*) echo "codex-cli 0.0.0-scripted" && exit 0 ;;
esac

claim() { # Prints the first free number under a folder, safely against parallel calls.
    number=1
    until mkdir "$1/$number" 2>/dev/null; do number=$((number + 1)); done
    echo "$number"
}

call="$STAGE/calls/$(claim "$STAGE/calls")"
cat >"$call/prompt"
printf '%s\n' "$@" >"$call/argv"
for each in "$STAGE"/plans/*; do
    if grep -qx "thread-${each##*/}" "$call/argv"; then
        plan=$each resumed=yes
        break
    fi
    if grep -qF -f "$each/marker" "$call/prompt"; then plan=$each; fi
done
turn=$(claim "$plan/taken")
turns=1 # Like codex, a resumed conversation reports all that it has used so far.
[ -z "$resumed" ] || turns=$turn
[ -f "$plan/script.$turn" ] || turn=last

echo "{\"type\":\"thread.started\",\"thread_id\":\"thread-${plan##*/}\"}"
sh -e "$plan/script.$turn" || exit
sed "s/\"input_tokens\": 100, \"output_tokens\": 20/\"input_tokens\": $((turns * 100)), \"output_tokens\": $((turns * 20))/" "$plan/events"
