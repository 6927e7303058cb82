# The scheduled task that re-points the forwards in NAT mode. It runs as SYSTEM, so it runs only code from Program
# Files, and it never calls wsl.exe: that would hand the distro elevated interop.

$script:TaskName = 'wslddp'

function Get-TaskXml {
    # The script is read as text, which an execution policy set by Group Policy cannot forbid.
    $path = ConvertTo-QuotedContent (Get-MachinePath 'task.ps1')
    $command = "-NoProfile -NonInteractive -Command `". ([scriptblock]::Create((Get-Content -Raw -LiteralPath '$path'))); Sync-WslDdpForward`""
    $log = 'Microsoft-Windows-NetworkProfile/Operational'
    $connected = "<QueryList><Query Id=`"0`" Path=`"$log`"><Select Path=`"$log`">*[System[EventID=10000]]</Select></Query></QueryList>"
    @"
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Points wslddp's port forwards at WSL. 'wslddp undo' removes it.</Description></RegistrationInfo>
  <Triggers><EventTrigger><Subscription>$([Security.SecurityElement]::Escape($connected))</Subscription></EventTrigger></Triggers>
  <Principals><Principal id="Author"><UserId>S-1-5-18</UserId><RunLevel>HighestAvailable</RunLevel></Principal></Principals>
  <Settings>
    <MultipleInstancesPolicy>Queue</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT10M</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>$([Security.SecurityElement]::Escape((Get-PowerShellPath)))</Command>
      <Arguments>$([Security.SecurityElement]::Escape($command))</Arguments>
    </Exec>
  </Actions>
</Task>
"@
}

# Get-ScheduledTask and Unregister-ScheduledTask read every task, and fail on another program's malformed one.
function Get-TaskFolder {
    $service = New-Object -ComObject 'Schedule.Service'
    $service.Connect()
    $service.GetFolder('\')
}

# An ordinary account sees the task only once it has the right to start it.
function Get-TaskState {
    $notFound, $denied = 0x80070002, 0x80070005
    try { $task = (Get-TaskFolder).GetTask($script:TaskName) }
    catch {
        if ($_.Exception.GetBaseException().HResult -in $notFound, $denied) { return 'Absent' }
        throw
    }
    ('Unknown', 'Disabled', 'Queued', 'Ready', 'Running')[$task.State]
}

function Install-Task([string]$Owner) {
    Remove-Task
    $null = Register-ScheduledTask -TaskPath '\' -TaskName $script:TaskName -Xml (Get-TaskXml)
    # The owner may read and start the task, and not change it.
    (Get-TaskFolder).GetTask($script:TaskName).SetSecurityDescriptor("D:(A;;FA;;;SY)(A;;FA;;;BA)(A;;GRGX;;;$Owner)", 0)
    # Last, so that a current script means a whole task.
    Write-Atomically (Get-MachinePath 'task.ps1') ([Text.Encoding]::UTF8.GetBytes($script:Source))
}

function Remove-Task {
    foreach ($name in 'task.ps1', 'status.txt') {
        $path = Get-NativePath (Get-MachinePath $name)
        if ([IO.File]::Exists($path)) { [IO.File]::Delete($path) }
    }
    if ((Get-TaskState) -ne 'Absent') { (Get-TaskFolder).DeleteTask($script:TaskName, 0) }
}

# The task's one input, from a file that an ordinary account writes. Nothing of a refused input is repeated anywhere.
function Read-GuestAddress([string]$Path, [object[]]$Adapters) {
    $buffer = [byte[]]::new(32)
    try {
        $stream = [IO.File]::OpenRead((Get-NativePath $Path))
        try { $count = $stream.Read($buffer, 0, $buffer.Length) } finally { $stream.Dispose() }
    }
    catch { return }
    $address = [Text.Encoding]::ASCII.GetString($buffer, 0, $count) -replace '\r?\n\z', ''
    if (-not (Test-Address $address)) { return }
    foreach ($adapter in $Adapters | Where-Object { $_.wsl -and $_.address -ne $address }) {
        if (Test-InSubnet $address "$($adapter.address)/$($adapter.prefix)") { return $address }
    }
}

function Select-HomeAdapter($Config, [object[]]$Adapters) {
    $Adapters | Where-Object { -not $_.wsl -and $_.network -ceq $Config.network.name -and (Test-InSubnet $_.address $Config.network.subnet) } |
        Sort-Object -Property { $_.name -ne $Config.network.interface }, metric | Select-Object -First 1
}

# The adapter that still has the address which our forwards listen on, whatever Windows calls its network.
function Select-ForwardingAdapter([object[]]$Adapters) {
    $addresses = @((Read-Journal).forwards | ForEach-Object { $_.address })
    $Adapters | Where-Object { $_.address -in $addresses } | Select-Object -First 1
}

function Test-Unnamed($Adapter) { $Adapter -and ($Adapter.identifying -or -not $Adapter.network) }

function Test-ForwardInUse($Config, [string]$Address) {
    $ports = @(Expand-Port $Config.open)
    [bool](Get-NetTCPConnection -State Established -ErrorAction SilentlyContinue |
            Where-Object { $_.LocalAddress -eq $Address -and $_.LocalPort -in $ports })
}

# After a short loss of the link, Windows identifies the network anew. It usually knows within seconds.
function Wait-NetworkName($Config) {
    $deadline = [datetime]::UtcNow.AddSeconds(15)
    while ($true) {
        $adapters = @(Get-Adapter)
        $unsure = -not (Select-HomeAdapter $Config $adapters) -and (Test-Unnamed (Select-ForwardingAdapter $adapters))
        if (-not $unsure -or [datetime]::UtcNow -gt $deadline) { return $adapters }
        Start-Sleep -Seconds 1
    }
}

function Update-Forward($Config, [object[]]$Adapters) {
    $lan = Select-HomeAdapter $Config $Adapters
    if (-not $lan) {
        # The PC has not moved if it has kept its address, and Windows is unsure of the name or a job goes on.
        $kept = Select-ForwardingAdapter $Adapters
        if ($kept -and ((Test-Unnamed $kept) -or (Test-ForwardInUse $Config $kept.address))) { $lan = $kept }
    }
    if (-not $lan) {
        Set-OwnForward $null
        return 'away'
    }
    $guest = Read-GuestAddress $Config.addressFile $Adapters
    if (-not $guest) { return 'refused' }
    Start-IpHelper
    Set-OwnForward @{ address = $lan.address; guest = $guest; ports = @($Config.open) }
    "ok $guest $($lan.address)"
}

function Sync-WslDdpForward {
    <#
    .SYNOPSIS
    Points wslddp's port forwards at WSL's present address.
    .DESCRIPTION
    This is what the scheduled task runs; it needs administrator rights. The ports and the network come from
    config.json in Program Files. On any other network it removes the forwards and disables the firewall rule.

    It returns one line and saves it in status.txt, after a word that differs on every run: 'ok GUEST LAN', 'away',
    'refused' (the guest-address file holds no address inside WSL's subnet) or 'failed REASON'.
    .EXAMPLE
    Sync-WslDdpForward -WhatIf
    #>
    [CmdletBinding(SupportsShouldProcess = $true)]
    param()
    if (-not $PSCmdlet.ShouldProcess("wslddp's port forwards", 'Point at WSL')) { return }
    $adapters = @(Wait-NetworkName (Read-Config))
    $lock = Enter-MachineLock
    try {
        $config = Read-Config
        if ($config.mode -ne 'nat') { return }
        try { $status = Update-Forward $config $adapters } catch { $status = "failed $("$_" -replace '\s+', ' ')" }
        Write-Atomically (Get-MachinePath 'status.txt') ([Text.Encoding]::UTF8.GetBytes("$([guid]::NewGuid()) $status`n"))
    }
    finally { $lock.Dispose() }
    # A firewall cmdlet can take a minute, so no one is kept waiting for it. Without forwards the rule leads nowhere.
    if ($status -eq 'away' -or $status -like 'ok *') { Switch-OwnRule ($status -ne 'away') }
    $status
}
