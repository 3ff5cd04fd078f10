# Completion of muster for bash. Where muster offers nothing, bash offers files.
_muster() {
  mapfile -t COMPREPLY < <(muster completion -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f 1)
}
complete -o default -F _muster muster
