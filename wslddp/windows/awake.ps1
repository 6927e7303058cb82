# Keeps Windows from sleeping until standard input ends. The request is this thread's, so it cannot outlast the process.
# First it prints one line, with yes, no or unknown for each of these: whether the PC has Modern Standby, whether the
# request was taken, whether a restart is pending, and whether a battery is draining.

function Get-Answer([scriptblock]$Question) {
    try { if (& $Question) { 'yes' } else { 'no' } } catch { 'unknown' }
}

function Test-ModernStandby {
    $size = 76  # of SYSTEM_POWER_CAPABILITIES
    $offsetOfAoAc = 20  # its field for "always on, always connected"
    $capabilities = [byte[]]::new($size)
    if ($native::GetPwrCapabilities($capabilities) -eq 0) { throw 'The power capabilities cannot be read.' }
    $capabilities[$offsetOfAoAc] -ne 0
}

function Request-Awake([bool]$WithScreen) {
    $continuous = 2147483648
    $systemRequired = 1
    $displayRequired = 2
    $flags = $continuous + $systemRequired
    if ($WithScreen) { $flags += $displayRequired }
    $native::SetThreadExecutionState([uint32]$flags) -ne 0
}

function Test-RestartPending {
    $windows = 'HKLM:\SOFTWARE\Microsoft\Windows\CurrentVersion'
    (Test-Path "$windows\WindowsUpdate\Auto Update\RebootRequired") -or
        (Test-Path "$windows\Component Based Servicing\RebootPending")
}

function Test-OnBattery {
    $dischargingLowOrCritical = 1, 4, 5
    @(Get-CimInstance -ClassName Win32_Battery | Where-Object { $_.BatteryStatus -in $dischargingLowOrCritical }).Count -gt 0
}

$signatures = @(
    '[DllImport("kernel32.dll")] public static extern uint SetThreadExecutionState(uint flags);'
    '[DllImport("powrprof.dll")] public static extern byte GetPwrCapabilities([Out] byte[] capabilities);'
) -join "`n"
# Where a policy forbids Add-Type, the first two answers are unknown.
$native = try { Add-Type -Namespace Wslddp -Name Power -MemberDefinition $signatures -PassThru } catch { $null }

# Modern Standby begins when the screen goes off, so there the screen has to stay on.
$modernStandby = Get-Answer { Test-ModernStandby }
$answers = @(
    $modernStandby
    Get-Answer { Request-Awake -WithScreen ($modernStandby -eq 'yes') }
    Get-Answer { Test-RestartPending }
    Get-Answer { Test-OnBattery }
)
[Console]::Out.WriteLine("wslddp: $answers")
[Console]::Out.Flush()
$null = [Console]::In.ReadToEnd()
