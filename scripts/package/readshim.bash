# shellcheck shell=bash
# bash completion for readshim. The command itself gives the candidates, so they cannot fall out of date.
_readshim() {
  local words candidate typed=${COMP_WORDS[COMP_CWORD]}
  # bash also breaks words at ':' and '=', which a policy has, and replaces only what follows the last of them.
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} != ' ' ]] || words+=("")
  local kept=${words[-1]%"${words[-1]##*[:=]}"}
  COMPREPLY=()
  while IFS=$'\t' read -r candidate _; do
    if [[ $candidate == :command ]]; then
      mapfile -t COMPREPLY < <(compgen -c -- "$typed" | sort -u)
    else
      COMPREPLY+=("${candidate#"$kept"}")
    fi
  done < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)
  [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null || true
}
complete -o default -F _readshim readshim
