# bash completion for PROGRAM; the build fills it in from --help.

# Sets its caller's options, operands and values for a verb, or for none.
_PROGRAM_describe() {
    case $1 in
    # BRANCHES
    esac
}

# _PROGRAM_offer 'KIND [WORD...]' TYPED
_PROGRAM_offer() {
    local kind words typed=$2 candidates
    read -r kind words <<<"$1"
    case $kind in
    word) candidates=$(compgen -W "$words" -- "$typed") ;;
    list) candidates=$(compgen -P "${typed%"${typed##*,}"}" -W "$words" -- "${typed##*,}") ;;
    pid) candidates=$(cd /proc && compgen -G "${typed:-[0-9]}*") ;;
    command) candidates=$(compgen -c -- "$typed") ;;
    cgroup)
        candidates=$(compgen -d -S / -- "/sys/fs/cgroup/${typed#/}")
        candidates=${candidates//\/sys\/fs\/cgroup/}
        compopt -o nospace 2>/dev/null
        ;;
    file) compopt -o default 2>/dev/null ;;
    folder) compopt -o dirnames 2>/dev/null ;;
    esac
    [[ -z ${candidates-} ]] || mapfile -t COMPREPLY <<<"$candidates"
}

_PROGRAM() {
    local typed=${COMP_WORDS[COMP_CWORD]} options operands verb='' expected='' word i
    local -A values=()
    COMPREPLY=()
    _PROGRAM_describe ''
    # bash splits --name=value into three words.
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $expected ]]; then
            [[ $word == = ]] || expected=
        elif [[ $word == -- ]]; then
            options=
        elif [[ $options && $word == -* ]]; then
            expected=${values[$word]-}
        elif [[ $operands == command ]]; then
            options='' operands=file
        elif [[ -z $verb && $word != help ]]; then
            verb=$word
            _PROGRAM_describe "$verb"
        fi
    done

    if [[ $expected ]]; then
        _PROGRAM_offer "$expected" "${typed#=}"
    elif [[ $options && ($typed == -* || $operands == word) ]]; then
        _PROGRAM_offer "word $options" "$typed"
    else
        _PROGRAM_offer "$operands" "$typed"
    fi
}

complete -F _PROGRAM PROGRAM
