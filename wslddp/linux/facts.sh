#!/bin/sh
# Prints what wslddp needs to know about a Linux system, one "NAME BASE64" line each. It changes nothing and needs
# no root. A fact that is absent or cannot be read has no line.
PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
LC_ALL=C
export PATH LC_ALL

fact() { # NAME COMMAND...
    name=$1
    shift
    if value=$("$@" 2>/dev/null </dev/null); then echo "$name $(printf '%s' "$value" | base64 -w 0)"; fi
}

file() { # NAME PATH [LIMIT]: of a file that is larger than its limit, only enough to show that
    [ -e "$2" ] || return 0
    if [ ! -f "$2" ] || [ ! -r "$2" ]; then
        fact "unreadable_$1" echo "$2"
    elif [ $# = 3 ]; then
        echo "$1 $(head -c $(($3 + 1)) "$2" | base64 -w 0)"
    else
        echo "$1 $(base64 -w 0 "$2")"
    fi
}

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
present() { for path in "$@"; do [ ! -e "$path" ] || echo "$path"; done; }
programs() { for program in "$@"; do ! command -v "$program" >/dev/null || echo "$program"; done; }

speeds() { grep -Hs . /sys/class/net/*/speed || :; } # Wi-Fi has none
is_locked() { [ -e "$1" ] && ! flock -s -n 9 9<"$1"; }
job_folders() { # TEST: those of the user's jobs that are running, for `is_locked`, or have ended, for `is_unlocked`
    for job in "$state"/jobs/[0-9]*; do
        if [ -d "$job" ] && "$1" "$job/lock"; then echo "$job"; fi
    done
}
is_unlocked() { ! is_locked "$1"; }
left_by_jobs() { # the folders of those that have ended, and the notes that no job holds any more
    job_folders is_unlocked
    for note in "$state"/jobs/queued-* "$state"/jobs/reserved-*; do
        if [ -f "$note" ] && flock -n 9 9<"$note"; then echo "$note"; fi
    done
}
is_recent() { since=$(stat -c %Y "$1" 2>/dev/null) && [ $(($(date +%s) - since)) -lt 20 ]; }

# Just after WSL has started, the boot hook may still be at work. A Windows that is slow to answer it is not waited for.
[ ! -e /run/wslddp/lock ] || flock -s -w 150 9 9</run/wslddp/lock
while is_recent /run/wslddp/asking-windows; do sleep 0.1; done

config=${XDG_CONFIG_HOME:-$HOME/.config}
state=${XDG_STATE_HOME:-$HOME/.local/state}/wslddp
units=$config/systemd/user
fact system uname -s
fact hostname cat /proc/sys/kernel/hostname
fact kernel cat /proc/sys/kernel/osrelease
fact boot_id cat /proc/sys/kernel/random/boot_id
fact programs programs ip nft awk cmp flock wslinfo apt-get
fact mode wslinfo --networking-mode
fact distro printenv WSL_DISTRO_NAME
fact root_path wslpath -w /
fact port_range cat /proc/sys/net/ipv4/ip_local_port_range
fact time_wait_cap cat /proc/sys/net/ipv4/tcp_max_tw_buckets
fact addresses ip -j -4 addr show up
fact routes ip -j -4 route show
fact own_link ip -o link show wslddp0
fact listeners ss -Hltn
fact connections ss -Htn state established
fact speeds speeds
fact renamed test -e /run/wslddp/hostname
fact applied cat /run/wslddp/applied
fact system_python test -x /usr/bin/python3
fact keeping_alive is_locked /run/wslddp/keepalive
# Only where we have put a table: a refused sudo is written to the system's log.
[ ! -e /run/wslddp/applied ] || fact tables as_root nft list tables
fact ufw grep -x ENABLED=yes /etc/ufw/ufw.conf
fact firewalld firewall-cmd --state
fact proxy echo "${http_proxy:-} ${https_proxy:-} ${all_proxy:-} ${HTTP_PROXY:-} ${HTTPS_PROXY:-} ${ALL_PROXY:-}"
fact config_home echo "$config"
fact folders present "$config" "$config/systemd" "$units" "$units/default.target.d" /etc/wslddp /var/lib/wslddp
fact keys present "$state/keys"
fact folder_list present "$state/folders"
fact brought present "$state/environments" "$state/data"
fact lenders cut -d ' ' -f 1 "$state/keys/known_hosts"
fact running_jobs job_folders is_locked
fact ended_jobs left_by_jobs
file settings "$config/wslddp/settings.toml" 65536
file pending_undo "$config/wslddp/pending-undo.json" 65536
file serve_unit "$units/wslddp-serve.service" 65536
file serve_wanted "$units/default.target.d/wslddp-serve.conf" 65536
file hosts /etc/hosts
file nccl /etc/nccl.conf
file wsl_conf /etc/wsl.conf
file hook /etc/wslddp/boot.sh
file keepalive /etc/wslddp/keepalive.py
file boot_conf /etc/wslddp/boot.conf
file last_address /var/lib/wslddp/address
file journal /var/lib/wslddp/journal.json 4194304
