# Runs a batch as administrator, behind one UAC prompt.

# The elevated process gets neither standard input nor our environment, so the batch travels in a file. Any program
# of this account could rewrite that file, so its hash travels on the command line and is checked on the bytes read.
# The command is plain text, which the UAC prompt shows under its details. Antivirus programs block one that is
# encoded, that bypasses the execution policy, or whose window is hidden. It can hold no double quote.
$script:ElevatedLoader = @'
$ErrorActionPreference = 'Stop';
$path = '<PATH>';
$bytes = [IO.File]::ReadAllBytes($path);
$hash = [BitConverter]::ToString([Security.Cryptography.SHA256]::Create().ComputeHash($bytes)) -replace '-';
if ($hash -ne '<HASH>') { exit 86 };
$batch = ConvertFrom-Json ([Text.Encoding]::UTF8.GetString($bytes));
. ([scriptblock]::Create($batch.source));
Save-BatchResult $path $batch
'@ -replace '\r?\n', ' '

$script:Cancelled = 1223
$script:StartRefused = 5, 225, 1260 # access denied, taken for a virus, and blocked by policy
$script:Withdrawn = 'A later wslddp command has withdrawn these changes'

# A batch outlives a wslddp that is killed. The next command that changes the PC withdraws it by deleting its file.
# One that has begun is waited for.
function Stop-EarlierBatch {
    Get-Leftover | Where-Object { $_ -like '*.json' } | ForEach-Object { [IO.File]::Delete($_) }
    Wait-MachineLock
}

function Save-BatchResult([string]$Path, $Batch) {
    $script:Source = $Batch.source
    [Console]::Out.WriteLine('wslddp is making the changes that you confirmed. This window closes by itself.')
    # CreateNew, so that an elevated write never goes through something that is already there.
    $stream = [IO.File]::Open("$Path.result", [IO.FileMode]::CreateNew)
    try {
        $bytes = ConvertTo-JsonByte (Invoke-AdminBatch $Batch.changes $Path)
        $stream.Write($bytes, 0, $bytes.Length)
    }
    finally { $stream.Dispose() }
}

function Invoke-Elevated([object[]]$Changes) {
    $path = Get-NativePath "$env:TEMP\wslddp-$([guid]::NewGuid()).json"
    $bytes = ConvertTo-JsonByte @{ source = $script:Source; changes = $Changes }
    $loader = $script:ElevatedLoader.Replace('<HASH>', (Get-Sha256 $bytes)).Replace('<PATH>', (ConvertTo-QuotedContent $path))
    # Start-Process would lose the error number that tells a declined prompt from a failure.
    $process = New-Object -TypeName System.Diagnostics.Process
    $process.StartInfo.FileName = Get-PowerShellPath
    $process.StartInfo.Arguments = "-NoProfile -NonInteractive -Command `"$loader`""
    $process.StartInfo.Verb = 'runas'
    $process.StartInfo.UseShellExecute = $true
    $process.StartInfo.WindowStyle = 'Minimized'
    try {
        [IO.File]::WriteAllBytes($path, $bytes)
        $null = $process.Start()
        $process.WaitForExit()
        if (-not [IO.File]::Exists($path)) { throw $script:Withdrawn }
        if ($process.ExitCode -eq 86) { throw 'The batch was altered before it ran as administrator, so none of it ran' }
        if ($process.ExitCode -ne 0) { throw "The administrator process ended early, with status $($process.ExitCode)" }
        ConvertFrom-JsonByte ([IO.File]::ReadAllBytes("$path.result"))
    }
    catch {
        $cause = $_.Exception.GetBaseException()
        $number = if ($cause -is [ComponentModel.Win32Exception]) { $cause.NativeErrorCode }
        @{ done = 0; failure = $cause.Message; declined = $number -eq $script:Cancelled; blocked = $number -in $script:StartRefused }
    }
    finally {
        [IO.File]::Delete($path)
        [IO.File]::Delete("$path.result")
    }
}
