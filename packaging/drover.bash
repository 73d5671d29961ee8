# bash completion for drover.
# shellcheck shell=bash

# The jobs that the node has recent events of. The arguments are the command and its --socket.
_drover_jobs() {
    "$@" events --json --type start 2>/dev/null | sed -n 's/.*"job":\([0-9]*\).*/\1/p' | sort -un
}

_drover() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
    local drover=("${COMP_WORDS[0]}") command='' choices i
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --socket) drover+=(--socket "${COMP_WORDS[++i]}") ;;
        --) return ;; # the command that `run` runs
        -*) ;;
        *) command=${command:-${COMP_WORDS[i]}} ;;
        esac
    done

    case $before:$command:$word in
    --socket:* | --report:* | --mem:* | --cpus:* | --time:* | --timeout:* | -[Nf]:*) return ;;
    --conf:* | --since:* | --until:* | --limit:*) return ;;
    --user:*) choices=$(compgen -u) ;;
    --verdict:*)
        choices='running completed failed signaled oom cancelled timeout launch_failed orphaned'
        ;;
    --type:*) choices='start end oom_kill adoption incident orphan auth_failure daemon_start' ;;
    --job:* | *:why: | *:why:[0-9]*) choices=$(_drover_jobs "${drover[@]}") ;;
    *::*) choices='why jobs status events metrics doctor run --socket --json --help --version' ;;
    *:why:*) choices='--cluster --json --socket' ;;
    *:jobs:*) choices='--user --since --until --verdict --limit --json' ;;
    *:metrics:*) choices='--jobs --socket' ;;
    *:events:*) choices='--follow --since --job --type --json' ;;
    *:doctor:*) choices='-N -f -Z --conf --socket --timeout --json' ;;
    *:run:*) choices='--mem --cpus --time --report --' ;;
    *) choices='--json --socket' ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _drover drover
