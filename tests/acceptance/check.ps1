<#
.SYNOPSIS
Checks wslddp on a real Windows PC: setup, a restart of WSL, verify and undo. Prints a report to paste into a bug.
.DESCRIPTION
wslddp must be installed in the default distro, and this PC must not be set up yet. The script restarts WSL, which
ends every distro, and raises two UAC prompts. It ends with `wslddp undo`, also after a failure.
.PARAMETER Peer
Another PC that runs this script at the same time, naming this one. Without it, verify runs with --local.
.PARAMETER Mode
auto, mirrored or nat.
.PARAMETER Yes
Do not ask before starting.
.EXAMPLE
powershell -ExecutionPolicy Bypass -File check.ps1 -Peer LINK
#>
param(
    [string]$Peer,
    [ValidateSet('auto', 'mirrored', 'nat')][string]$Mode = 'auto',
    [switch]$Yes
)

$script:Rows = @()
$script:Failed = $false
$env:WSL_UTF8 = '1'

# The words hold no space or quote, which Windows PowerShell would pass on wrongly.
function Invoke-Wslddp([string[]]$Words) {
    $text = (wsl.exe --exec bash -lc "wslddp $($Words -join ' ')") -join "`n"
    $report = $null
    if ($text -match '(?s)\{.*\}' -and $Words -contains '--json') { $report = ConvertFrom-Json $Matches[0] }
    [pscustomobject]@{ status = $LASTEXITCODE; report = $report; text = $text }
}

function Test-Step([string]$Name, [scriptblock]$Action) {
    Write-Host "$Name..."
    $clock = [Diagnostics.Stopwatch]::StartNew()
    $passed, $detail = & $Action
    if (-not $passed) { $script:Failed = $true }
    $result = if ($passed) { 'passed' } else { 'FAILED' }
    $script:Rows += "| $Name | $result | $([int]$clock.Elapsed.TotalSeconds) s | $detail |"
}

function Get-Outcome($Answer) {
    $codes = @($Answer.report.findings | ForEach-Object { $_.code }) -join ', '
    ($Answer.status -eq 0), "status $($Answer.status); $codes"
}

# All that setup may touch and undo must put back.
function Get-Snapshot {
    $config = "$env:USERPROFILE\.wslconfig"
    @(
        netsh.exe interface portproxy show all
        Get-NetFirewallRule -Name wslddp -ErrorAction SilentlyContinue | ForEach-Object { 'a firewall rule' }
        if (Get-Command Get-NetFirewallHyperVRule -ErrorAction SilentlyContinue) {
            Get-NetFirewallHyperVRule -Name wslddp -ErrorAction SilentlyContinue | ForEach-Object { 'a Hyper-V rule' }
        }
        Get-ScheduledTask -TaskName wslddp -ErrorAction SilentlyContinue | ForEach-Object { 'a task' }
        "$env:ProgramFiles\wslddp", "$env:LOCALAPPDATA\wslddp" | Where-Object { Test-Path -LiteralPath $_ } | ForEach-Object { 'a folder' }
        if (Test-Path -LiteralPath $config) { ".wslconfig $((Get-FileHash -LiteralPath $config).Hash)" }
        wsl.exe --exec sh -c 'cksum /etc/wsl.conf /etc/nccl.conf /etc/wslddp/* 2>/dev/null; grep -c wslddp /etc/hosts'
    )
}

if ($Peer -and $Peer -notmatch '^[A-Za-z0-9_][A-Za-z0-9_.=-]*$') { throw "-Peer takes a PC's name, an address or NAME=ADDRESS." }
$first = Invoke-Wslddp 'status', '--json'
if (-not $first.report) { throw 'wslddp does not start in the default distro. Install it there first.' }
if ($first.report.findings[0].code -ne 'not-set-up') {
    throw "This PC must be fit for setup, and not set up yet. ``wslddp status`` says: $($first.report.findings[0].summary)"
}
if (-not $Yes -and (Read-Host 'This restarts WSL, which ends every distro. Go on? [y/N]') -ne 'y') { exit 1 }

$before = Get-Snapshot
$named = @(if ($Peer) { '--peer', $Peer })
try {
    Test-Step 'setup' {
        $answer = Invoke-Wslddp (@('setup', '--yes', '--json', '--mode', $Mode) + $named)
        for ($turn = 0; $answer.status -eq 3 -and $turn -lt 2; $turn++) {
            wsl.exe --shutdown
            $answer = Invoke-Wslddp 'setup', '--yes', '--json'
        }
        Get-Outcome $answer
    }
    Test-Step 'a second setup changes nothing' {
        $answer = Invoke-Wslddp 'setup', '--dry-run', '--json'
        ($answer.status -eq 0 -and -not $answer.report.changes), (@($answer.report.changes | ForEach-Object { $_.what }) -join ', ')
    }
    Test-Step 'intact after a restart of WSL' {
        wsl.exe --shutdown
        $null = wsl.exe --exec sleep 3
        Get-Outcome (Invoke-Wslddp 'status', '--json')
    }
    Test-Step 'verify' {
        $words = if ($Peer) { '--timeout', '600' } else { , '--local' }
        $answer = Invoke-Wslddp (@('verify', '--json') + $words)
        $passed, $detail = Get-Outcome $answer
        $passed, "$detail $(@($answer.report.checks | ForEach-Object { "$($_.layer): $($_.status) ($($_.detail))" }) -join '; ')"
    }
    $page = (Invoke-Wslddp 'status', '--report').text
}
finally {
    Test-Step 'undo' { Get-Outcome (Invoke-Wslddp 'undo', '--yes', '--json') }
}
Test-Step 'all is as it was' {
    $differences = @(Compare-Object $before (Get-Snapshot) | Select-Object -First 5 | ForEach-Object { $_.InputObject })
    (-not $differences), ($differences -join '; ')
}

''
$page
''
'## Acceptance'
''
'| Step | Result | Time | Detail |'
'|---|---|---|---|'
$script:Rows
exit [int]$script:Failed
