# IP Helper, the Windows service that listens for portproxy's rules. Without it they are listed and do nothing.

$script:IpHelperName = 'iphlpsvc'

# $null where the service has been removed, or cannot be read.
function Get-IpHelper {
    $service = Get-Service -Name $script:IpHelperName -ErrorAction SilentlyContinue
    if ($service) { return @{ running = [string]$service.Status -eq 'Running'; startType = [string]$service.StartType } }
    $null
}

# Starts it until Windows next restarts, which changes no setting.
function Start-IpHelper {
    $helper = Get-IpHelper
    if ($helper -and -not $helper.running) { Start-Service -Name $script:IpHelperName }
}

function Enable-IpHelper {
    $helper = Get-IpHelper
    $journal = Read-Journal
    if (-not $journal.ipHelper -or $helper.startType -eq 'Disabled') {
        $journal.ipHelper = $helper
        Write-Journal $journal
    }
    if ($helper.startType -eq 'Disabled') { Set-Service -Name $script:IpHelperName -StartupType Automatic }
    Start-IpHelper
}

function Restore-IpHelper {
    $journal = Read-Journal
    $before = $journal.ipHelper
    if (-not $before) { return }
    if ($before.startType -eq 'Disabled') { Set-Service -Name $script:IpHelperName -StartupType Disabled }
    # Windows refuses if another service has come to depend on it. It then runs until the next restart.
    if (-not $before.running) { Stop-Service -Name $script:IpHelperName -ErrorAction SilentlyContinue }
    $journal.Remove('ipHelper')
    Write-Journal $journal
}

# The ports that something listens on at an address.
function Get-ListeningPort([string]$Address) {
    $ports = @{}
    foreach ($socket in Get-NetTCPConnection -State Listen -ErrorAction SilentlyContinue) {
        if ($socket.LocalAddress -eq $Address) { $ports[[int]$socket.LocalPort] = $true }
    }
    $ports
}

# It opens its listeners some time after netsh has ended. Those that it never opens show in the next plan.
function Wait-IpHelper([string]$Address, [int[]]$Ports) {
    $deadline = [datetime]::UtcNow.AddSeconds(30)
    while ([datetime]::UtcNow -lt $deadline) {
        $listening = Get-ListeningPort $Address
        if (-not ($Ports | Where-Object { -not $listening.ContainsKey($_) })) { return }
        Start-Sleep -Milliseconds 300
    }
}
