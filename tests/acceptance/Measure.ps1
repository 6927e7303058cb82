# What check.ps1 measures: the things about Windows that no documentation tells.

$script:Measurements = @()

function Add-Measurement([string]$What, [scriptblock]$Measure) {
    $ErrorActionPreference = 'Stop'
    try { $value = & $Measure } catch { $value = "failed: $($_.Exception.GetBaseException().Message)" }
    $script:Measurements += "| $What | $("$value" -replace '[\s|]+', ' ') |"
}

function Measure-Read([string]$Name, [scriptblock]$Read) {
    Add-Measurement "Without elevation: $Name" {
        $clock = [Diagnostics.Stopwatch]::StartNew()
        $count = @(& $Read).Count
        '{0} rows in {1:N1} s' -f $count, $clock.Elapsed.TotalSeconds
    }
}

function Measure-Reading([bool]$HasHyperV) {
    Measure-Read 'the inbound rules' { Get-NetFirewallRule -PolicyStore ActiveStore -Direction Inbound -Enabled True }
    Measure-Read 'all port filters at once' { Get-NetFirewallPortFilter -PolicyStore ActiveStore }
    Measure-Read "the inbound rules' port filters" {
        Get-NetFirewallRule -PolicyStore ActiveStore -Direction Inbound -Enabled True | Get-NetFirewallPortFilter
    }
    Measure-Read 'the firewall profiles' { Get-NetFirewallProfile -PolicyStore ActiveStore }
    Measure-Read 'other firewall products' { Get-CimInstance -Namespace 'root/SecurityCenter2' -ClassName FirewallProduct }
    Measure-Read 'the listeners' { Get-NetTCPConnection -State Listen }
    Measure-Read 'IP Helper' { Get-Service -Name iphlpsvc }
    if (-not $HasHyperV) { return }
    Measure-Read 'the Hyper-V rules' { Get-NetFirewallHyperVRule -PolicyStore ActiveStore }
    Measure-Read "the Hyper-V firewall's settings" {
        Get-NetFirewallHyperVVMSetting -PolicyStore ActiveStore -Name '{40E0AC32-46A5-438A-A0B2-2B479E8F2E90}'
    }
}

# Megabits a second that Windows receives from guest.py's stream at an address.
function Measure-Rate([string]$Address) {
    $client = [Net.Sockets.TcpClient]::new($Address, 29500)
    try {
        $client.ReceiveTimeout = 10000
        $stream = $client.GetStream()
        $buffer = [byte[]]::new(1MB)
        $total = [long]0
        $clock = [Diagnostics.Stopwatch]::StartNew()
        while ($clock.Elapsed.TotalSeconds -lt 3) {
            $count = $stream.Read($buffer, 0, $buffer.Length)
            if ($count -eq 0) { throw "The connection to $Address was closed." }
            $total += $count
        }
        [int](8e-6 * $total / $clock.Elapsed.TotalSeconds)
    }
    finally { $client.Dispose() }
}

function Measure-Mirrored {
    Add-Measurement 'Our Hyper-V rule reads back as' {
        $rule = Get-NetFirewallHyperVRule -Name wslddp
        foreach ($name in 'LocalPorts', 'RemoteAddresses', 'Profiles', 'Protocol', 'Enabled', 'EnforcementStatus') {
            "${name}: $($rule.$name -join ', ');"
        }
    }
    Add-Measurement 'A connection whose listener has closed' { (Invoke-Bash 'python3 guest.py closed-listener').text }
    Add-Measurement 'A call to a closed port on 127.0.0.1' { (Invoke-Bash 'python3 guest.py closed-port').text }
    Add-Measurement "Windows' excluded ports" { netsh.exe int ipv4 show excludedportrange protocol=tcp | Where-Object { $_ -match '^\s*[0-9]' } }
}
