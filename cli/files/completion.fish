# Completion of muster for fish.
function __muster_offers
    set -l words (commandline -opc) "$(commandline -ct)"
    set -l offers (muster completion -- $words[2..] 2>/dev/null)
    if set -q offers[1]
        printf '%s\n' $offers
    else
        __fish_complete_path "$words[-1]"
    end
end
complete -c muster -f -a '(__muster_offers)'
