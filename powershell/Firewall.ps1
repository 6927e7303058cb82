# Our one rule in each firewall ('host' is Windows Firewall, 'hyperv' guards the WSL VM), and what could defeat it.

$script:RuleName = 'wslddp'
$script:RuleTitle = 'wslddp: PyTorch peers'
$script:WslCreator = '{40E0AC32-46A5-438A-A0B2-2B479E8F2E90}'

$script:HasHyperV = $null

# Looking for a command that does not exist searches every module, so the answer is kept.
function Test-HyperVFirewall {
    if ($null -eq $script:HasHyperV) { $script:HasHyperV = [bool](Get-Command -Name New-NetFirewallHyperVRule -ErrorAction SilentlyContinue) }
    $script:HasHyperV
}

# The cmdlets report an empty answer as an error. Any other error means "unknown", and passes on.
function Invoke-Query([scriptblock]$Query) {
    try { & $Query } catch { if ([string]$_.CategoryInfo.Category -ne 'ObjectNotFound') { throw } }
}

function ConvertFrom-HostRule($Rule, $PortFilter, $AddressFilter) {
    @{
        kind = 'host'; name = [string]$Rule.DisplayName; action = [string]$Rule.Action; profile = [string]$Rule.Profile
        enabled = [string]$Rule.Enabled -eq 'True'
        ports = @($PortFilter.LocalPort | ForEach-Object { "$_" }); remote = @($AddressFilter.RemoteAddress | ForEach-Object { "$_" })
    }
}

function ConvertFrom-HyperVRule($Rule) {
    @{
        kind = 'hyperv'; name = [string]$Rule.DisplayName; action = [string]$Rule.Action; profile = [string]$Rule.Profiles
        enabled = [string]$Rule.Enabled -eq 'True'
        ports = @($Rule.LocalPorts | ForEach-Object { "$_" }); remote = @($Rule.RemoteAddresses | ForEach-Object { "$_" })
    }
}

# With a thousand rules, one query can take a minute. Once the time for reading is up, the rest stays unknown.
function Start-FirewallReading { $script:ReadFirewallUntil = [datetime]::UtcNow.AddSeconds(30) }

function Read-Firewall([scriptblock]$Reading) {
    if ([datetime]::UtcNow -gt $script:ReadFirewallUntil) { throw 'The firewall is too slow to be read.' }
    Invoke-Query $Reading
}

function Get-OwnRule {
    foreach ($rule in Read-Firewall { Get-NetFirewallRule -Name $script:RuleName }) {
        ConvertFrom-HostRule $rule (Read-Firewall { $rule | Get-NetFirewallPortFilter }) (Read-Firewall { $rule | Get-NetFirewallAddressFilter })
    }
    if (Test-HyperVFirewall) {
        foreach ($rule in Read-Firewall { Get-NetFirewallHyperVRule -Name $script:RuleName }) { ConvertFrom-HyperVRule $rule }
    }
}

# One kind of filter for each of the rules, by the rule's InstanceID. Only an administrator may ask for all filters at
# once, and a call for each rule takes minutes. So the rules go through one pipeline.
function Get-FilterTable([object[]]$Rules, [scriptblock]$Pipeline) {
    $table = @{}
    if (-not $Rules) { return $table }
    foreach ($filter in Read-Firewall { & $Pipeline $Rules }) { $table[[string]$filter.InstanceID] = $filter }
    if ($Rules | Where-Object { -not $table.ContainsKey($_.InstanceID) }) { throw 'A rule has no readable filter.' }
    $table
}

# Enabled inbound TCP rules that apply to every program. Most rules name a program, so that is looked at first.
function Get-OtherHostRule {
    $rules = @(Read-Firewall { Get-NetFirewallRule -PolicyStore ActiveStore -Direction Inbound -Enabled True } |
            Where-Object { $_.Name -ne $script:RuleName -and -not $_.Owner })
    $programs = Get-FilterTable $rules { $args[0] | Get-NetFirewallApplicationFilter }
    $rules = @($rules | Where-Object { $programs[$_.InstanceID].Program -eq 'Any' -and -not $programs[$_.InstanceID].Package })
    $ports = Get-FilterTable $rules { $args[0] | Get-NetFirewallPortFilter }
    $rules = @($rules | Where-Object { $ports[$_.InstanceID].Protocol -in 'TCP', 'Any' })
    $services = Get-FilterTable $rules { $args[0] | Get-NetFirewallServiceFilter }
    $rules = @($rules | Where-Object { $services[$_.InstanceID].Service -eq 'Any' })
    $addresses = Get-FilterTable $rules { $args[0] | Get-NetFirewallAddressFilter }
    foreach ($rule in $rules) { ConvertFrom-HostRule $rule $ports[$rule.InstanceID] $addresses[$rule.InstanceID] }
}

function Get-OtherRule {
    Get-OtherHostRule
    if (-not (Test-HyperVFirewall)) { return }
    foreach ($rule in Read-Firewall { Get-NetFirewallHyperVRule -PolicyStore ActiveStore -Direction Inbound -Enabled True }) {
        $copy = [string]$rule.PolicyStoreSourceType -like 'HostFirewall*'
        if ($copy -or $rule.Name -eq $script:RuleName -or $rule.Protocol -notin 'TCP', 'Any') { continue }
        if ([string]$rule.VMCreatorId -in $script:WslCreator, 'Any', '') { ConvertFrom-HyperVRule $rule }
    }
}

function Get-FirewallPolicy {
    foreach ($entry in Read-Firewall { Get-NetFirewallProfile -PolicyStore ActiveStore }) {
        @{
            profile    = [string]$entry.Name
            enabled    = [string]$entry.Enabled -ne 'False'
            localRules = [string]$entry.AllowLocalFirewallRules -ne 'False'
            inbound    = [string]$entry.AllowInboundRules -ne 'False'
        }
    }
}

# How the Hyper-V firewall treats WSL as a whole.
function Get-VmPolicy {
    if (-not (Test-HyperVFirewall)) { return }
    foreach ($entry in Read-Firewall { Get-NetFirewallHyperVVMSetting -PolicyStore ActiveStore -Name $script:WslCreator }) {
        @{
            filters   = [string]$entry.Enabled -ne 'False' -and [string]$entry.DefaultInboundAction -ne 'Allow'
            hostRules = [string]$entry.AllowHostPolicyMerge -ne 'False'
        }
    }
}

function Get-OtherFirewall {
    Get-CimInstance -Namespace 'root/SecurityCenter2' -ClassName FirewallProduct | ForEach-Object { [string]$_.displayName }
}

function Remove-OwnRule([string]$Kind) {
    if ($Kind -eq 'host') { Invoke-Query { Remove-NetFirewallRule -Name $script:RuleName } }
    elseif (Test-HyperVFirewall) { Invoke-Query { Remove-NetFirewallHyperVRule -Name $script:RuleName } }
    $journal = Read-Journal
    $journal.rules = @($journal.rules | Where-Object { $_.kind -ne $Kind })
    Write-Journal $journal
}

function Set-OwnRule($Rule) {
    Remove-OwnRule $Rule.kind
    if ($Rule.kind -eq 'host') {
        $null = New-NetFirewallRule -Name $script:RuleName -DisplayName $script:RuleTitle -Group 'wslddp' -Direction Inbound `
            -Action Allow -Protocol TCP -LocalPort @($Rule.ports) -RemoteAddress @($Rule.remote) -Profile $Rule.profile
    }
    else {
        $null = New-NetFirewallHyperVRule -Name $script:RuleName -DisplayName $script:RuleTitle -Direction Inbound `
            -Action Allow -VMCreatorId $script:WslCreator -Protocol TCP -LocalPorts @($Rule.ports) `
            -RemoteAddresses @($Rule.remote) -Profiles $Rule.profile
    }
    # Our rules are found by name. This record stands in for them where an ordinary account may not read the firewall.
    $journal = Read-Journal
    $journal.rules += $Rule
    Write-Journal $journal
}

function Switch-OwnRule([bool]$On) {
    if ($On) { Invoke-Query { Enable-NetFirewallRule -Name $script:RuleName } }
    else { Invoke-Query { Disable-NetFirewallRule -Name $script:RuleName } }
}
