# Portproxy rules. They carry no name, so ours are those that the journal lists, and it is written first.

function Get-Forward {
    foreach ($line in Invoke-Program (Get-SystemPath 'netsh.exe') @('interface', 'portproxy', 'show', 'v4tov4')) {
        if ($line -match '^(\S+)\s+([0-9]+)\s+(\S+)\s+([0-9]+)\s*$') {
            @{ listenAddress = $Matches[1]; listenPort = [int]$Matches[2]; connectAddress = $Matches[3]; connectPort = [int]$Matches[4] }
        }
    }
}

# 'LISTENADDRESS/PORT' to 'CONNECTADDRESS/PORT', for every rule on this PC.
function Get-ForwardTable {
    $table = @{}
    foreach ($rule in Get-Forward) {
        $table["$($rule.listenAddress)/$($rule.listenPort)"] = "$($rule.connectAddress)/$($rule.connectPort)"
    }
    $table
}

# Applies a table like Get-ForwardTable's with one netsh process. A $null value deletes its rule.
function Edit-ForwardTable([hashtable]$Edits, [hashtable]$Current) {
    if (-not $Edits.Count) { return }
    $lines = foreach ($key in $Edits.Keys) {
        $address, $port = $key -split '/'
        $listen = "listenport=$port"
        if ($address -ne '*') { $listen = "listenaddress=$address $listen" }
        # Deleting first also brings back the listener of a rule that has lost it.
        if ($Current.ContainsKey($key)) { "interface portproxy delete v4tov4 $listen" }
        if ($Edits[$key]) {
            $address, $port = $Edits[$key] -split '/'
            "interface portproxy add v4tov4 $listen connectaddress=$address connectport=$port"
        }
    }
    $commands = Get-MachinePath 'netsh.txt'
    Write-Atomically $commands ([Text.Encoding]::ASCII.GetBytes((@($lines) -join "`r`n") + "`r`n"))
    try { $output = Invoke-Program (Get-SystemPath 'netsh.exe') @('-f', $commands) }
    finally { [IO.File]::Delete((Get-NativePath $commands)) }
    $after = Get-ForwardTable
    foreach ($key in $Edits.Keys) {
        if ($after[$key] -ne $Edits[$key]) {
            throw "netsh did not change the forward for ${key}: $($output | Where-Object { $_.Trim() } | Select-Object -First 1)"
        }
    }
}

# Makes $Wanted (address, guest, ports; or $null) the only forwards of ours. Other people's rules stay.
function Set-OwnForward($Wanted) {
    $journal = Read-Journal
    $current = Get-ForwardTable
    $edits = @{}
    foreach ($set in $journal.forwards) {
        foreach ($port in Expand-Port $set.ports) {
            if ($current["$($set.address)/$port"] -eq "$($set.guest)/$port") { $edits["$($set.address)/$port"] = $null }
        }
    }
    if ($Wanted) {
        $listening = Get-ListeningPort $Wanted.address
        foreach ($port in Expand-Port $Wanted.ports) {
            $key = "$($Wanted.address)/$port"
            $target = "$($Wanted.guest)/$port"
            if ($current.ContainsKey($key) -and -not $edits.ContainsKey($key)) { throw "Another program forwards $key to $($current[$key])" }
            if ($current[$key] -eq $target -and $listening.ContainsKey($port)) { $edits.Remove($key) } else { $edits[$key] = $target }
        }
        $journal.forwards += $Wanted
        Write-Journal $journal
    }
    Edit-ForwardTable $edits $current
    $journal.forwards = @($Wanted | Where-Object { $_ })
    Write-Journal $journal
    if ($Wanted -and $edits.Count) { Wait-IpHelper $Wanted.address @(Expand-Port $Wanted.ports) }
}

function Add-ForwardClaim($Set) {
    $journal = Read-Journal
    $journal.forwards += $Set
    Write-Journal $journal
}

function Select-OtherForward([object[]]$Forwards, $Forward) {
    $Forwards | Where-Object { $_.listenAddress -ne $Forward.listenAddress -or $_.listenPort -ne $Forward.listenPort }
}

function Suspend-UserForward($Forward) {
    $key = "$($Forward.listenAddress)/$($Forward.listenPort)"
    $current = Get-ForwardTable
    if ($current[$key] -ne "$($Forward.connectAddress)/$($Forward.connectPort)") { throw "The forward for $key was changed after the plan was made" }
    $journal = Read-Journal
    $journal.takenOver = @(Select-OtherForward $journal.takenOver $Forward) + $Forward
    Write-Journal $journal
    Edit-ForwardTable @{ $key = $null } $current
}

function Resume-UserForward($Forward) {
    $key = "$($Forward.listenAddress)/$($Forward.listenPort)"
    $current = Get-ForwardTable
    # A rule that the user has made since then is newer than the one we saved.
    if (-not $current.ContainsKey($key)) {
        Edit-ForwardTable @{ $key = "$($Forward.connectAddress)/$($Forward.connectPort)" } $current
    }
    $journal = Read-Journal
    $journal.takenOver = @(Select-OtherForward $journal.takenOver $Forward)
    Write-Journal $journal
}
