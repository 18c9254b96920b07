#!/bin/sh
# Go and cargo start each test binary through this script, which has it name every test and keeps what it prints.
# usage: record_tests.sh go|cargo BINARY [ARGUMENT...]
runner=$1 binary=$2
shift 2
home=${0%/*}
case "$runner:$binary:${NEXTEST:-}" in
go:*.test: | cargo:*/deps/*:) [ "${AIOX_PROBE_REPORTER:-}" != "$home" ] || exec "$binary" "$@" ;;
*) exec "$binary" "$@" ;;
esac
export AIOX_PROBE_REPORTER="$home"
out=$home/out/$runner-$$

for word; do
    shift
    case $word in --quiet | -q) ;; *) set -- "$@" "$word" ;; esac
done
if [ "$runner" = go ]; then
    set -- -test.v=true "$@"
    profile=$out.profile
    for word; do
        case $word in -test.coverprofile=*) profile=${word#*=} ;; esac
    done
    [ ! -e "$home/go-coverage" ] || set -- "-test.coverprofile=$profile" "$@"
fi

printf '%s\n%s\n' "$(pwd -P)" "$binary" >"$out.log"
{
    "$binary" "$@"
    echo $? >"$out.status"
} | tee -a "$out.log"
[ ! -e "${profile:-}" ] || [ "$profile" = "$out.profile" ] || cp "$profile" "$out.profile"
exit "$(cat "$out.status")"
