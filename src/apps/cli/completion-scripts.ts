// Each script asks `pawl __complete`, so a saved one stays right when pawl gains commands. The answer is the line
// `files`, or the line `words` and then a word and its description on each line, with a tab between them.

const bash = `_pawl() {
  local rest=\${COMP_LINE:0:COMP_POINT} words=() word kind i
  # Bash cuts words at = and :, so pieces with no space between them are joined again.
  for ((i = 0; i <= COMP_CWORD; i++)); do
    word=\${COMP_WORDS[i]}
    ((i == COMP_CWORD)) && word=\${rest#"\${rest%%[![:space:]]*}"}
    if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then words+=("$word"); else words[\${#words[@]}-1]+=$word; fi
    rest=\${rest#*"$word"}
  done
  COMPREPLY=()
  {
    read -r kind
    while read -r word _; do
      [[ $COMP_WORDBREAKS == *=* ]] && word=\${word#*=}
      COMPREPLY+=("$word")
    done
  } <<<"$(pawl __complete -- "\${words[@]:1}" 2>/dev/null)"
  [[ $kind == files ]] || compopt +o default 2>/dev/null
  return 0
}
complete -o default -F _pawl pawl kubectl-pawl`;

const zsh = `#compdef pawl kubectl-pawl
_pawl() {
  local -a answer
  answer=("\${(@f)$(pawl __complete -- "\${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  if [[ $answer[1] == files ]]; then
    compset -P '*='
    _files
  else
    answer=("\${(@)answer[2,-1]/$'\\t'/:}")
    _describe pawl answer
  fi
}
# From a folder of $fpath, this file is itself the function's body.
if [[ $funcstack[1] == _pawl ]]; then _pawl "$@"; else compdef _pawl pawl kubectl-pawl; fi`;

const fish = `function __pawl_answer
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    pawl __complete -- $words[2..] "$typed" 2>/dev/null
end
for name in pawl kubectl-pawl
    complete -c $name -f -a '(__pawl_answer)[2..]'
    complete -c $name -F -n 'contains -- files (__pawl_answer)[1]'
end`;

export const SCRIPTS = { bash, zsh, fish };
