# Makes PowerShell 7 on Linux stand in for Windows PowerShell: a C: drive, a legacy code page, and Windows' cmdlets.
# Each cmdlet here has a subset of the real one's parameters, and cmdlets.py carries it out.

$null = New-PSDrive -Name C -PSProvider FileSystem -Root /mnt/c -Scope Global
$null = New-PSDrive -Name HKLM -PSProvider FileSystem -Root $env:LAB_REGISTRY -Scope Global
[Text.Encoding]::RegisterProvider([Text.CodePagesEncodingProvider]::Instance)
[Console]::OutputEncoding = [Text.Encoding]::GetEncoding([int]$env:LAB_CODE_PAGE)
[Console]::Out.NewLine = "`r`n"
$PSStyle.OutputRendering = 'PlainText'

function Send-Lab([string]$Name, $Parameters) {
    $values = @{}
    foreach ($key in $Parameters.Keys) {
        $value = $Parameters[$key]
        if ($key -ne 'ErrorAction') { $values[$key] = if ($value -is [switch]) { [bool]$value } else { , $value } }
    }
    $socket = [Net.Sockets.Socket]::new('Unix', 'Stream', 'Unspecified')
    $socket.Connect([Net.Sockets.UnixDomainSocketEndPoint]::new($env:LAB_SOCKET))
    $stream = [Net.Sockets.NetworkStream]::new($socket, $true)
    try {
        $request = ConvertTo-Json -Compress -Depth 5 @{ cmdlet = $Name; parameters = $values }
        $stream.Write([Text.Encoding]::UTF8.GetBytes("J$request`n"))
        ConvertFrom-Json ([IO.StreamReader]::new($stream).ReadToEnd())
    }
    finally { $stream.Dispose() }
}

# Like the real ones, these report a failure as an error that ends the script only under 'Stop'.
function Invoke-Lab($Cmdlet) {
    if ($env:PSModulePath -like '*PowerShell\7\Modules*') { throw 'The module could not be loaded.' }
    $answer = Send-Lab $Cmdlet.MyInvocation.MyCommand.Name $Cmdlet.MyInvocation.BoundParameters
    if (-not $answer.error) { return $answer.rows }
    $Cmdlet.WriteError([Management.Automation.ErrorRecord]::new([Exception]::new($answer.error), 'Lab', $answer.category, $null))
}

$family = "[ValidateSet('IPv4')][string]`$AddressFamily"
$store = "[ValidateSet('ActiveStore', 'PersistentStore')][string]`$PolicyStore"
$direction = "[ValidateSet('Inbound', 'Outbound')][string]`$Direction"
$enabled = "[ValidateSet('True', 'False')][string]`$Enabled"
$named = "[Parameter(ParameterSetName = 'Name')][string[]]`$Name, [Parameter(ParameterSetName = 'Title')][string[]]`$DisplayName"
$query = "$named, $store, [Parameter(ParameterSetName = 'All')]$direction, [Parameter(ParameterSetName = 'All')]$enabled"
$new = "[string]`$Name, [Parameter(Mandatory)][string]`$DisplayName, $direction, $enabled, [string]`$Protocol, [ValidateSet('Allow', 'Block')][string]`$Action"
$profiles = "[ValidateSet('Any', 'Domain', 'Private', 'Public')][string]"
$filter = "[Parameter(ValueFromPipeline)]`$AssociatedNetFirewallRule, $store"
$task = "[Parameter(Mandatory)][string]`$TaskName, [ValidateSet('\')][string]`$TaskPath"
$service = "[Parameter(Mandatory)][ValidateSet('iphlpsvc')][string]`$Name"
$cmdlets = @{
    'Get-NetIPAddress' = $family; 'Get-NetIPInterface' = $family; 'Get-NetRoute' = $family
    'Get-NetConnectionProfile' = ''; 'Get-NetAdapter' = '[switch]$IncludeHidden'; 'Get-Process' = ''
    'Get-NetTCPConnection' = "[ValidateSet('Listen', 'Established')][string]`$State"
    'Get-Service' = $service; 'Start-Service' = $service; 'Stop-Service' = $service
    'Set-Service' = "$service, [Parameter(Mandatory)][ValidateSet('Automatic', 'Manual', 'Disabled')][string]`$StartupType"
    'Disable-NetAdapterLso' = '[Parameter(Mandatory)][string[]]$Name, [switch]$IncludeHidden'
    'Resolve-DnsName' = "[Parameter(Mandatory)][string]`$Name, [ValidateSet('A')][string]`$Type, [switch]`$QuickTimeout, [switch]`$LlmnrNetbiosOnly"
    'Get-CimInstance' = '[Parameter(Mandatory)][string]$ClassName, [string]$Namespace'
    'New-NetFirewallRule' = "$new, [string]`$Group, [string[]]`$LocalPort, [string[]]`$RemoteAddress, $profiles`$Profile"
    'Get-NetFirewallRule' = $query; 'Remove-NetFirewallRule' = $named; 'Enable-NetFirewallRule' = $named; 'Disable-NetFirewallRule' = $named
    'Get-NetFirewallPortFilter' = $filter; 'Get-NetFirewallAddressFilter' = $filter
    'Get-NetFirewallApplicationFilter' = $filter; 'Get-NetFirewallServiceFilter' = $filter
    'Get-NetFirewallProfile' = $store
    'Set-NetFirewallProfile' = "[Parameter(Mandatory)][string[]]`$Name, $enabled, [ValidateSet('True', 'False')][string]`$AllowInboundRules"
    'Get-ScheduledTask' = $task; 'Register-ScheduledTask' = "$task, [Parameter(Mandatory)][string]`$Xml"
    'Unregister-ScheduledTask' = "$task, [switch]`$Confirm"
}
if ($env:LAB_HYPERV) {
    $cmdlets += @{
        'New-NetFirewallHyperVRule' = "$new, [string]`$VMCreatorId, [string[]]`$LocalPorts, [string[]]`$RemoteAddresses, $profiles`$Profiles"
        'Get-NetFirewallHyperVRule' = $query; 'Remove-NetFirewallHyperVRule' = $named; 'Disable-NetFirewallHyperVRule' = $named
        'Get-NetFirewallHyperVVMSetting' = "[Parameter(Mandatory)][string]`$Name, $store"
        'Set-NetFirewallHyperVVMSetting' = "[Parameter(Mandatory)][string]`$Name, $enabled, [ValidateSet('Allow', 'Block')][string]`$DefaultInboundAction"
    }
}
$text = foreach ($name in $cmdlets.Keys) {
    "function global:$name { [CmdletBinding(DefaultParameterSetName = 'All', PositionalBinding = `$false)] param($($cmdlets[$name])) process { Invoke-Lab `$PSCmdlet } }"
}
. ([scriptblock]::Create($text -join "`n"))
Remove-Variable family, store, direction, enabled, named, query, new, profiles, filter, task, service, cmdlets, text, name

class LabProcess {
    $StartInfo = [Diagnostics.ProcessStartInfo]::new()
    $ExitCode
    [bool] Start() {
        if ($this.StartInfo.Verb -ne 'runas' -or -not $this.StartInfo.UseShellExecute) { throw 'The lab starts only elevated processes.' }
        $answer = Send-Lab 'elevate' @{
            FileName = $this.StartInfo.FileName; Arguments = $this.StartInfo.Arguments; WindowStyle = [string]$this.StartInfo.WindowStyle
        }
        if ($answer.error) { throw [ComponentModel.Win32Exception]::new($answer.category -eq 'PermissionDenied' ? 5 : 2, $answer.error) }
        if (-not $answer.rows.Count) { throw [ComponentModel.Win32Exception]::new(1223, 'Der Vorgang wurde abgebrochen') }
        $this.ExitCode = $answer.rows[0]
        return $true
    }
    [void] WaitForExit() {}
}

# The task scheduler's COM objects. One class plays the service, its root folder and a task.
class LabScheduler {
    $Connected
    $Task
    [int]$State
    [void] Connect() { $this.Connected = $true }
    [object] GetFolder([string]$Path) { if ($this.Connected) { return $this } else { throw 'Not connected.' } }
    [object] GetTask([string]$Name) {
        $this.Task = $Name
        $this.State = $this.Call('GetTask', @{ TaskName = $Name })[0]
        return $this
    }
    [void] DeleteTask([string]$Name, [int]$Flags) { $null = $this.Call('DeleteTask', @{ TaskName = $Name }) }
    [void] SetSecurityDescriptor([string]$Rights, [int]$Flags) {
        $null = $this.Call('SetSecurityDescriptor', @{ TaskName = $this.Task; Rights = $Rights })
    }
    hidden [object[]] Call([string]$Method, [hashtable]$Parameters) {
        $answer = Send-Lab $Method $Parameters
        if ($answer.category -eq 'ObjectNotFound') { throw [IO.FileNotFoundException]::new($answer.error) }
        if ($answer.category -eq 'PermissionDenied') { throw [UnauthorizedAccessException]::new($answer.error) }
        if ($answer.error) { throw $answer.error }
        return $answer.rows
    }
}

class LabNative {
    static [uint32] SetThreadExecutionState([uint32]$Flags) { return (Send-Lab 'SetThreadExecutionState' @{ Flags = $Flags }).rows[0] }
    static [byte] GetPwrCapabilities([byte[]]$Capabilities) {
        $bytes = [byte[]](Send-Lab 'GetPwrCapabilities' @{}).rows
        if ($bytes.Count -gt $Capabilities.Count) { [Environment]::Exit(5) }  # Windows would write past the buffer's end
        $bytes.CopyTo($Capabilities, 0)
        return [byte]($bytes.Count -gt 0)
    }
}

function Add-Type {
    [CmdletBinding()] param([Parameter(Mandatory)][string]$Name, [string]$Namespace, [Parameter(Mandatory)][string]$MemberDefinition, [switch]$PassThru)
    if (Test-Path 'HKLM:\no-compiler') { throw 'Cannot add type. Definition of new types is not supported in this language mode.' }
    $known = @(
        '\[DllImport\("kernel32.dll"\)\] public static extern uint SetThreadExecutionState\(uint \w+\);'
        '\[DllImport\("powrprof.dll"\)\] public static extern byte GetPwrCapabilities\(\[Out\] byte\[\] \w+\);'
    ) -join '|'
    if ($MemberDefinition -cnotmatch "^(($known)\s*)+$") { throw 'The lab has no such function.' }
    if ($PassThru) { [LabNative] }
}

function New-Object([string]$TypeName, [object[]]$ArgumentList, [string]$ComObject) {
    if ($ComObject -eq 'Schedule.Service') { return [LabScheduler]::new() }
    if ($TypeName -eq 'System.Diagnostics.Process') { return [LabProcess]::new() }
    Microsoft.PowerShell.Utility\New-Object @PSBoundParameters
}

if ($env:LAB_RESTRICTED) {
    $ExecutionContext.InvokeCommand.PostCommandLookupAction = {
        if ($args[1].Command.CommandType -eq 'ExternalScript') {
            $args[1].CommandScriptBlock = { throw 'Running scripts is disabled on this system.' }
        }
    }
}
