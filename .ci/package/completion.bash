# shellcheck shell=bash
# Completion for pyshim. It asks `--help` each time, so it cannot fall behind the program.

_pyshim() {
    local program=$1 word=$2 index words
    for ((index = 2; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            # What follows is another command, which the bash-completion package can complete.
            ! declare -F _command_offset >/dev/null || _command_offset $((index + 1))
            return
        fi
    done
    if [[ $word == -* ]]; then
        words=$("$program" "${COMP_WORDS[@]:1:COMP_CWORD>1}" --help 2>/dev/null |
            sed -nE 's/^ {2,6}(-., )?(--[a-z-]+).*/\2/p')
    elif ((COMP_CWORD == 1)); then
        words=$("$program" --help | sed -nE 's/^  ([a-z]+)   .*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _pyshim pyshim
