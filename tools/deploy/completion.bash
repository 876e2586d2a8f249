# Completion for archreg. Commands and options come from its own --help, so they never lag it.
# In zsh: autoload -U bashcompinit && bashcompinit, then source this file.

_archreg() {
  local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} choices=
  local command=("${COMP_WORDS[1]}")
  local groups='^(cache|engines)$'
  [[ ! ${COMP_WORDS[1]} =~ $groups ]] || command+=("${COMP_WORDS[2]}")

  if [ "$COMP_CWORD" = 1 ]; then
    choices=$("$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p' | uniq)
  elif [[ $COMP_CWORD == 2 && ${COMP_WORDS[1]} =~ $groups ]]; then
    choices=$("$program" --help | sed -n "s/^  ${COMP_WORDS[1]} \([a-z]*\) .*/\1/p")
  elif [ "${COMP_WORDS[COMP_CWORD - 1]}" = --hash ]; then
    choices="auto md5 sha256 xxh3"
  elif [ "${COMP_WORDS[COMP_CWORD - 1]}" = --allow ]; then
    choices="absent-files not-judged serves-wrongly no-chat other-version"
  elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
    choices=$("$program" "${command[@]}" --help 2>/dev/null | grep -oE -- '--[a-z-]+' | sort -u)
  fi
  # shellcheck disable=SC2207 # They are single words.
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}

complete -o default -F _archreg archreg
