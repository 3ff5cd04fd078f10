#compdef muster
# Completion of muster for zsh.
_muster() {
  local -a offers
  offers=(${(f)"$(muster completion -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#offers )); then
    offers=("${(@)offers/$'\t'/:}")
    _describe muster offers
  else
    _files
  fi
}
if [[ $funcstack[1] == _muster ]]; then _muster "$@"; else compdef _muster muster; fi
