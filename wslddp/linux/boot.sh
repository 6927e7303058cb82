#!/bin/sh
# wslddp's boot hook: the distro's network settings, which WSL forgets at every restart. `wslddp undo` removes it.
#
#   boot           bring everything back (WSL runs this as root)
#   apply ADDRESS  put the settings in place for this LAN address
#   forward        ask Windows to point its forwards here; prints the answer (needs no root)
#   stop           take the settings back
#
# boot.conf is read as data and never run. Every edit carries its own mark, so `stop` needs no journal.
set -euf
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
LC_ALL=C
export PATH LC_ALL
umask 022
conf=/etc/wslddp/boot.conf
keepalive=/etc/wslddp/keepalive.py
last_address=/var/lib/wslddp/address
run=/run/wslddp
ipv4=/proc/sys/net/ipv4

fail() { echo "$*" >&2; exit 1; }
setting() { sed -n "s/^$1 //p" "$conf"; }

checked() { # VALUE PATTERN
    if [ "$(printf '%s\n' "$1" | grep -Ex "$2" | head -n 1)" != "$1" ] || [ -z "$1" ]; then
        fail "wslddp: refusing the value '$1'"
    fi
    printf '%s\n' "$1"
}
checked_address() { checked "$1" '[0-9]{1,3}(\.[0-9]{1,3}){3}'; }

rewrite() { # FILE COMMAND...: replaces the file with the command's output, in one step, if that differs
    target=$(readlink -f "$1") || fail "$1 is a link into a folder that does not exist"
    shift
    new=$target.wslddp-new
    rm -f "$new"
    if { [ ! -e "$target" ] || cp -p "$target" "$new"; } && "$@" >"$new"; then
        if cmp -s "$new" "$target"; then rm "$new"; else sync -d "$new" && mv "$new" "$target"; fi
    else
        rm -f "$new"
        fail "could not write $target"
    fi
}

# Runs an awk program that fills out[1..lines] from text[1..NR], and keeps a last line as it is, with or without its end.
edit_lines() { # FILE PROGRAM
    [ -e "$1" ] || return 0
    { cat "$1" && echo; } | awk '
        function keep(line) { out[++lines] = line }
        { text[NR] = $0 }
        NR == 1 && substr($0, 1, 3) == "\357\273\277" && tolower($0) ~ /wslddp/ { text[1] = substr($0, 4) }
        '"$2"'
        END { for (row = 1; row <= lines; row++) printf "%s%s", out[row], (row < lines ? "\n" : "") }'
}

# Our marks are found whatever an editor has done to blanks and line ends. A name that the user has added to one of
# our lines stays. Each of our own has a spelling with .localdomain, and a kept one is on a line that is switched off.
hosts_without_ours() {
    edit_lines /etc/hosts '
        function fields(line, field) { sub(/#.*/, "", line); gsub(/\r/, " ", line); return split(line, field, " ") }
        function short(name) { sub(/\..*/, "", name); return tolower(name) }
        END {
            for (row = 1; row <= NR; row++) {
                line = tolower(text[row])
                marked[row] = line ~ /#[ \t]*wslddp([ \t]+kept)?[ \t\r]*$/
                was_off = match(line, /^[ \t]*#wslddp# ?/)
                if (was_off) { text[row] = substr(text[row], RLENGTH + 1); marked[row] = 0 }
                n = fields(tolower(text[row]), field)
                for (i = 2; i <= n; i++)
                    if (was_off || (marked[row] && field[i] ~ /\.localdomain$/)) ours[field[1], short(field[i])]
            }
            for (row = 1; row <= NR; row++) {
                if (!marked[row]) { keep(text[row]); continue }
                n = fields(text[row], field)
                theirs = ""
                for (i = 2; i <= n; i++) if (!((tolower(field[1]), short(field[i])) in ours)) theirs = theirs " " field[i]
                if (theirs != "") keep(field[1] theirs (text[row] ~ /\r$/ ? "\r" : ""))
            }
        }'
}

hosts_is_ours() { [ ! -e /etc/hosts ] || grep -qi '# (new file) #[[:blank:]]*wslddp' /etc/hosts; }

# Ours come first. A line that gives one of our names another address is switched off, and its other names are kept.
hosts_with_ours() { # ADDRESS
    own=$(cat /proc/sys/kernel/hostname)
    if hosts_is_ours; then echo '# (new file) # wslddp'; fi
    { hosts_without_ours && echo; } | MODE=$mode OWN=$own ENTRIES="$1 $own $(setting alias | sed "s/^/$1 /") $(setting peer)" awk '
        function can_name_a_pc(name) { return tolower(name) !~ /^((ip6-)?(localhost[46]?|loopback)|[0-9]+)(\..*)?$/ }
        function add(address, name) {
            if (tolower(name) in address_of || !can_name_a_pc(name)) return
            address_of[tolower(name)] = address
            if (!(address in names)) order[++count] = address
            names[address] = names[address] " " name
        }
        function fields(line, field) { sub(/#.*/, "", line); gsub(/\r/, " ", line); return split(line, field, " ") }
        {
            text[NR] = $0
            n = fields($0, field)
            for (i = 2; i <= n; i++)
                if (field[1] == "127.0.1.1" && index(field[i], ENVIRON["OWN"] ".") == 1)
                    domain = substr(field[i], length(ENVIRON["OWN"]) + 2)
        }
        END {
            n = split(ENVIRON["ENTRIES"], entry, /[ \n]+/)
            for (i = 1; i < n; i += 2) {
                short = entry[i + 1]
                sub(/\..*/, "", short)
                add(entry[i], short); add(entry[i], short "."); add(entry[i], short "." domain)
                add(entry[i], short ".localdomain"); add(entry[i], entry[i + 1])
            }
            # c10d hands out the first dotted name on this line. Peers that know a Linux PC know its bare name.
            if (ENVIRON["MODE"] == "linux" && can_name_a_pc(entry[2])) print entry[1] " " entry[2] " # wslddp"
            for (i = 1; i <= count; i++) print order[i] names[order[i]] " # wslddp"
            for (row = 1; row <= NR; row++) {
                n = fields(text[row], field)
                clash = 0; kept = ""
                for (i = 2; i <= n; i++) {
                    if (!(tolower(field[i]) in address_of)) kept = kept " " field[i]
                    else if (address_of[tolower(field[i])] != field[1]) clash = 1
                }
                if (clash) text[row] = "#wslddp# " text[row]
                if (clash && kept != "") print field[1] kept " # wslddp kept"
            }
            for (row = 1; row <= NR; row++) printf "%s%s", text[row], (row < NR ? "\n" : "")
        }'
}

# Of our block, only the lines that we have written go, once each. Any other in there is the user's.
nccl_without_ours() {
    edit_lines /etc/nccl.conf '
        END {
            for (row = 1; row <= NR; row++) {
                line = text[row]
                gsub(/^[ \t]+|[ \t\r]+$/, "", line)
                if (tolower(line) ~ /^#[ \t]*wslddp[ \t]+(begin|end)/) { inside = tolower(line) ~ /begin/; continue }
                is_like_ours = line ~ /^NCCL_(SOCKET_IFNAME==.*|SOCKET_FAMILY=AF_INET|CUMEM_(HOST_)?ENABLE=0)$/
                sub(/=.*/, "", line)
                if (!(inside && is_like_ours && !removed[line]++)) keep(text[row])
            }
        }'
}

nccl_is_ours() { [ ! -e /etc/nccl.conf ] || grep -qi '#[[:blank:]]*wslddp begin (new file)' /etc/nccl.conf; }

# NCCL keeps the first value that it reads for a name.
nccl_with_ours() { # INTERFACE
    if nccl_is_ours; then echo '# wslddp begin (new file)'; else echo '# wslddp begin'; fi
    echo "NCCL_SOCKET_IFNAME==$1"
    if [ "$mode" != linux ]; then
        printf '%s\n' NCCL_SOCKET_FAMILY=AF_INET NCCL_CUMEM_ENABLE=0 NCCL_CUMEM_HOST_ENABLE=0
    fi
    echo '# wslddp end'
    nccl_without_ours
}

field_after() { awk -v word="$1" '{ for (i = 1; i < NF; i++) if ($i == word) { print $(i + 1); exit } }'; }

# The interface towards Windows: the one with the default route, or eth0 where a VPN in the distro has taken that.
nat_interface() { ip -4 route show default | field_after dev | grep -x 'eth[0-9]*' || echo eth0; }

start_nat() { # ADDRESS
    range=$(checked "$(setting range)" '[0-9]+-[0-9]+')
    ports=$(checked "$(setting open)" '[0-9]+(-[0-9]+)?(, [0-9]+(-[0-9]+)?)*')
    outer=$(nat_interface)
    [ -n "$(ip -o link show wslddp0 2>/dev/null)" ] || ip link add wslddp0 type veth peer name wslddp1
    # The kernel's own values ride on the interface, which lives exactly as long as our change to them.
    if [ -z "$(saved_values)" ]; then
        ip link set wslddp1 alias "$(tr '\t' , <$ipv4/ip_local_port_range),$(cat $ipv4/tcp_max_tw_buckets)"
    fi
    if [ "$(ip -o -4 addr show dev wslddp0 | field_after inet)" != "$1/32" ]; then
        ip -4 addr flush dev wslddp0
        ip addr add "$1/32" dev wslddp0
    fi
    ip link set wslddp1 up
    ip link set wslddp0 up
    echo "${range%-*} ${range#*-}" >$ipv4/ip_local_port_range
    # Otherwise short connections in TIME_WAIT would use the range up.
    echo $(((${range#*-} - ${range%-*} + 1) / 16)) >$ipv4/tcp_max_tw_buckets
    # `hold` keeps a port with no listener silent. Portproxy then goes on dialling, where it would close on its caller.
    nft -f - <<EOF
table ip wslddp
delete table ip wslddp
table ip wslddp {
    chain forwarded {
        type nat hook prerouting priority -100;
        iifname "$outer" tcp dport { $ports } dnat to $1
    }
    chain hold {
        type filter hook output priority 0;
        oifname "$outer" tcp sport { $ports } tcp flags == (rst | ack) tcp sequence 0 drop
    }
}
EOF
    echo "$1 $ports" >$run/applied
    start_keepalive
}

# It holds a lock on the file that has its process id, for as long as it runs.
start_keepalive() {
    stop_keepalive
    [ -e $keepalive ] && [ -x /usr/bin/python3 ] || return 0
    peers=$(checked "$(setting admitted)" '[0-9./ ]+')
    (
        cd /
        flock -w 5 8
        # shellcheck disable=SC2086
        setsid /usr/bin/python3 -IS $keepalive $peers </dev/null >/dev/null 2>&1 9>&- &
        echo $! >$run/keepalive
    ) 8>>$run/keepalive
}

stop_keepalive() {
    if [ -e $run/keepalive ] && ! flock -s -n $run/keepalive true; then
        kill "$(cat $run/keepalive)" || :
        flock -w 5 $run/keepalive true
    fi
    rm -f $run/keepalive
}

saved_values() { ip -o link show wslddp1 2>/dev/null | field_after alias; }

stop_nat() {
    stop_keepalive
    rm -f $run/applied
    if nft list table ip wslddp >/dev/null 2>&1; then nft delete table ip wslddp; fi
    saved=$(saved_values)
    if [ -n "$saved" ]; then
        echo "${saved%,*}" | tr , ' ' >$ipv4/ip_local_port_range
        echo "${saved##*,}" >$ipv4/tcp_max_tw_buckets
    fi
    if [ -n "$(ip -o link show wslddp0 2>/dev/null)" ]; then ip link delete wslddp0; fi
}

# A file that we have made goes, unless it has other lines now. A link to it was there before us, and stays.
take_ours_out() { # FILE IS_OURS WITHOUT_OURS
    grep -qis wslddp "$1" || return 0
    if "$2" && [ -z "$("$3" | tr -d '[:space:]')" ]; then rm "$(readlink -f "$1")"; else rewrite "$1" "$3"; fi
}

# WSL names the distro localhost where the PC's name has no ASCII letter. A name that the user has given since stays.
set_host_name() {
    wanted=$(setting hostname)
    [ -n "$wanted" ] || { restore_host_name; return; }
    if [ ! -e $run/hostname ]; then
        grep -Eiqx '(ip6-)?(localhost[46]?|loopback)(\..*)?|[0-9.]*' /proc/sys/kernel/hostname || return 0
        cat /proc/sys/kernel/hostname >$run/hostname
    fi
    hostname "$(checked "$wanted" '[A-Za-z0-9][A-Za-z0-9-]*')"
}

restore_host_name() {
    if [ -e $run/hostname ]; then hostname "$(cat $run/hostname)" && rm $run/hostname; fi
}

stop() {
    stop_nat
    rm -f /etc/hosts.wslddp-new /etc/nccl.conf.wslddp-new
    take_ours_out /etc/hosts hosts_is_ours hosts_without_ours
    take_ours_out /etc/nccl.conf nccl_is_ours nccl_without_ours
    restore_host_name
}

apply() { # ADDRESS
    address=$(checked_address "$1")
    if [ "$mode" = nat ]; then start_nat "$address"; else stop_nat; fi
    interface=$(ip -o -4 addr show to "$address/32" | awk '$2 != "lo" { print $2; exit }')
    [ -n "$interface" ] || fail "no interface has the address $address"
    set_host_name
    rewrite /etc/hosts hosts_with_ours "$address"
    rewrite /etc/nccl.conf nccl_with_ours "$interface"
    rewrite $last_address echo "$address"
}

guest_address() { ip -o -4 addr show dev "$(nat_interface)" | field_after inet | cut -d/ -f1; }

note_guest_address() {
    input=$(wslpath -u "$(setting address-file)")
    mkdir -p "${input%/*}"
    [ "$(cat "$input" 2>/dev/null)" = "$(guest_address)" ] || guest_address >"$input"
}

windows() { # PROGRAM ARGUMENTS...: one from System32, started there, since it would complain about a Linux folder
    (cd "$(dirname "$(wslpath -u "$(setting schtasks)")")" && program=$1 && shift && "./$program" "$@" </dev/null 9>&-)
}

has_all_our_ports() { # among the numbers on standard input
    awk -v spans="$(setting open)" '
        { present[$1 + 0] }
        END {
            for (i = split(spans, span, ", "); i > 0; i--) {
                last = split(span[i], ends, "-")
                for (port = ends[1] + 0; port <= ends[last] + 0; port++) if (!(port in present)) exit 1
            }
        }'
}

# Whether Windows still has its address, forwards our ports from there to here, and listens on them. These programs
# answer at once, where the task can take a minute. Their headings are translated, and their rows are not.
forwards_are_right() {
    lan=$(cat $last_address)
    windows ipconfig.exe | grep -aqwF "$lan" &&
        windows netsh.exe interface portproxy show v4tov4 |
        awk -v lan="$lan" -v guest="$(guest_address)" '$1 == lan && $3 == guest { print $2 }' | has_all_our_ports &&
        windows netstat.exe -a -n -p tcp |
        awk -v lan="$lan" '{ split($2, own, ":") } own[1] == lan && $3 == "0.0.0.0:0" { print own[2] }' | has_all_our_ports
}

ask_task() {
    guest=$(guest_address)
    output=$(wslpath -u "$(setting status-file)")
    before=$(cat "$output" 2>/dev/null || :)
    # Interop can be missing for a moment while systemd starts.
    tries=0
    until said=$(windows schtasks.exe /Run /TN wslddp 2>&1); do
        [ $((tries += 1)) -lt 4 ] || fail "Windows did not start the task wslddp: $said"
        sleep 1
    done
    # A run that began before ours may refuse the input that it found, so that answer gets a while to be replaced.
    ticks=600
    answer=
    while [ $((ticks -= 1)) -gt 0 ]; do
        now=$(cat "$output" 2>/dev/null || :)
        if [ -n "$now" ] && [ "$now" != "$before" ]; then
            before=$now
            answer=${now#* }
            case $answer in "ok $guest "* | away | failed*) break ;; *) ticks=50 ;; esac
        fi
        sleep 0.2
    done
    case $answer in ok* | away) echo "$answer" ;; *) fail "the task wslddp answered: ${answer:-nothing}" ;; esac
}

# This PC's address on the network that was set up: the last one if it is still there.
live_address() {
    for scope in "$(cat $last_address 2>/dev/null || echo 0.0.0.0)/32" "$(setting subnet)"; do
        ip -o -4 addr show up to "$scope" | grep -Ev '^[0-9]+: (lo|wslddp0) ' | field_after inet
    done | sed -n '1s,/.*,,p'
}

restore() {
    if [ "$mode" = nat ]; then address=$(cat $last_address); else address=$(live_address); fi
    if [ -n "$address" ]; then apply "$address"; else stop; fi
}

lock() {
    mkdir -p $run
    exec 9>>$run/lock
    flock -w 150 9 || fail "another run of the boot hook does not end"
}

# After a wait. Setup or undo may have run meanwhile.
again() { # COMMAND...
    lock
    if [ -e $conf ] && [ "$(setting mode)" = "$mode" ]; then "$@"; fi
    flock -u 9
}

# It holds no lock while Windows works. The mark tells wslddp's commands that a short wait may be worth it.
mend_forwards() {
    note_guest_address || :
    : >$run/asking-windows
    flock -u 9
    if ! forwards_are_right; then
        answer=$(ask_task) || answer=
        case $answer in ok*) again apply "${answer##* }" ;; esac
    fi
    rm -f $run/asking-windows
}

boot() {
    # WSL may have fallen back to another mode. The next wslddp command explains that.
    if [ "$(wslinfo --networking-mode)" != "$mode" ]; then stop; return; fi
    # First with the last known address, since the user's first command does not wait for us.
    restore
    if [ "$mode" = nat ]; then mend_forwards; fi
    flock -u 9
    # systemd starts after us, and its sysctl and nftables services can overwrite our settings.
    if grep -Eiqs '^[[:blank:]]*systemd[[:blank:]]*=[[:blank:]]*"?(true|1)' /etc/wsl.conf; then
        ticks=120
        while [ ! -d /run/systemd/system ] && [ $((ticks -= 1)) -gt 0 ]; do sleep 0.5; done
        timeout 120 systemctl is-system-running --wait >/dev/null 9>&- || :
        again restore
    fi
    # Wi-Fi often connects after WSL has started.
    ticks=150
    while [ "$mode" = mirrored ] && [ -e $conf ] && [ -z "$(live_address)" ] && [ $((ticks -= 1)) -gt 0 ]; do
        sleep 2
        if [ -e $conf ] && [ -n "$(live_address)" ]; then again restore; fi
    done
}

case ${1:-} in
boot | apply)
    lock
    [ "$1" = apply ] || exec >$run/boot.log 2>&1
    [ "$(setting format)" = 1 ] || fail "$conf is from another version of wslddp"
    mode=$(checked "$(setting mode)" 'nat|mirrored|linux')
    "$@"
    ;;
stop)
    lock
    stop
    ;;
forward)
    note_guest_address
    ask_task
    ;;
*) fail "usage: boot.sh boot | apply ADDRESS | forward | stop" ;;
esac
