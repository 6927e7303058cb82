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

function Get-OwnRule {
    foreach ($rule in Invoke-Query { Get-NetFirewallRule -Name $script:RuleName }) {
        ConvertFrom-HostRule $rule ($rule | Get-NetFirewallPortFilter) ($rule | Get-NetFirewallAddressFilter)
    }
    if (Test-HyperVFirewall) {
        foreach ($rule in Invoke-Query { Get-NetFirewallHyperVRule -Name $script:RuleName }) { ConvertFrom-HyperVRule $rule }
    }
}

function ConvertTo-FilterTable([object[]]$Filters) {
    $table = @{}
    foreach ($filter in $Filters) { $table[[string]$filter.InstanceID] = $filter }
    $table
}

# Enabled inbound TCP rules that apply to every program. Filters are read in bulk: per rule it takes minutes.
function Get-OtherRule {
    $ports = ConvertTo-FilterTable (Get-NetFirewallPortFilter -PolicyStore ActiveStore)
    $addresses = ConvertTo-FilterTable (Get-NetFirewallAddressFilter -PolicyStore ActiveStore)
    $programs = ConvertTo-FilterTable (Get-NetFirewallApplicationFilter -PolicyStore ActiveStore)
    $services = ConvertTo-FilterTable (Get-NetFirewallServiceFilter -PolicyStore ActiveStore)
    foreach ($rule in Invoke-Query { Get-NetFirewallRule -PolicyStore ActiveStore -Direction Inbound -Enabled True }) {
        $id = [string]$rule.InstanceID
        if ($rule.Name -eq $script:RuleName -or $rule.Owner -or $ports[$id].Protocol -notin 'TCP', 'Any') { continue }
        if ($programs[$id].Program -ne 'Any' -or $programs[$id].Package -or $services[$id].Service -ne 'Any') { continue }
        ConvertFrom-HostRule $rule $ports[$id] $addresses[$id]
    }
    if (-not (Test-HyperVFirewall)) { return }
    foreach ($rule in Invoke-Query { Get-NetFirewallHyperVRule -PolicyStore ActiveStore -Direction Inbound -Enabled True }) {
        $copy = [string]$rule.PolicyStoreSourceType -like 'HostFirewall*'
        if ($copy -or $rule.Name -eq $script:RuleName -or $rule.Protocol -notin 'TCP', 'Any') { continue }
        if ([string]$rule.VMCreatorId -in $script:WslCreator, 'Any', '') { ConvertFrom-HyperVRule $rule }
    }
}

function Get-FirewallPolicy {
    foreach ($entry in Get-NetFirewallProfile -PolicyStore ActiveStore) {
        @{
            profile    = [string]$entry.Name
            enabled    = [string]$entry.Enabled -ne 'False'
            localRules = [string]$entry.AllowLocalFirewallRules -ne 'False'
            inbound    = [string]$entry.AllowInboundRules -ne 'False'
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
