# Helpers that know nothing about wslddp's purpose: programs, hashes, addresses and port lists.

$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

# Windows' own programs are called by full path, because PATH may hold others of the same name.
function Get-SystemPath([string]$Name) { "$env:SystemRoot\System32\$Name" }

function Get-PowerShellPath { Get-SystemPath 'WindowsPowerShell\v1.0\powershell.exe' }

function Get-NativePath([string]$Path) {
    $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Path)
}

function Invoke-Program([string]$Path, [string[]]$Arguments) {
    # Under 'Stop', 5.1 turns a line on standard error into an exception.
    $ErrorActionPreference = 'Continue'
    & $Path @Arguments 2>&1 | ForEach-Object { "$_" -replace '\x00', '' }
}

# The text as it has to stand between single quotes. PowerShell takes typographic quotes for those too.
function ConvertTo-QuotedContent([string]$Text) {
    [Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($Text)
}

function Get-Sha256([byte[]]$Bytes) {
    [BitConverter]::ToString([Security.Cryptography.SHA256]::Create().ComputeHash($Bytes)) -replace '-', ''
}

function ConvertTo-JsonByte($Value) {
    # With this type data in place, 5.1 writes some arrays as {"value": [...], "Count": N}.
    if ($PSVersionTable.PSVersion.Major -lt 6) { Remove-TypeData -TypeName System.Array -ErrorAction SilentlyContinue }
    , [Text.Encoding]::UTF8.GetBytes((ConvertTo-Json -InputObject $Value -Depth 10 -Compress))
}

function ConvertFrom-JsonByte([byte[]]$Bytes) {
    ConvertFrom-Json -InputObject ([Text.Encoding]::UTF8.GetString($Bytes))
}

function Test-Address($Text) {
    $Text -is [string] -and $Text -cmatch '^((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])(\.(?=[0-9])|\z)){4}\z'
}

function ConvertTo-AddressNumber([string]$Address) {
    $number = [long]0
    foreach ($part in $Address -split '\.') { $number = $number * 256 + [int]$part }
    $number
}

# $Subnet is ADDRESS/PREFIX; its host bits need not be zero.
function Test-InSubnet([string]$Address, [string]$Subnet) {
    $base, $prefix = $Subnet -split '/'
    $shift = 32 - [int]$prefix
    ((ConvertTo-AddressNumber $Address) -shr $shift) -eq ((ConvertTo-AddressNumber $base) -shr $shift)
}

# '80', '90-92' gives 80, 90, 91, 92.
function Expand-Port([string[]]$Spans) {
    foreach ($span in $Spans) {
        $ends = $span -split '-'
        [int]$ends[0]..[int]$ends[-1]
    }
}

function Test-Elevated {
    # The high and the system integrity level. Their names are translated, their identifiers are not.
    [bool]((Invoke-Program (Get-SystemPath 'whoami.exe') @('/groups', '/fo', 'csv', '/nh')) -match 'S-1-16-(12288|16384)')
}

function Get-AccountId {
    $row = (Invoke-Program (Get-SystemPath 'whoami.exe') @('/user', '/fo', 'csv', '/nh')) -join ''
    if ($row -notmatch '"(S-1-[0-9-]+)"\s*$') { throw "whoami.exe named no account: $row" }
    $Matches[1]
}
