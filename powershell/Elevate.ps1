# Runs a batch as administrator, behind one UAC prompt.

# The elevated process gets neither standard input nor our environment, so the batch travels in a file. Any program
# of this account could rewrite that file, so its hash travels on the command line and is checked on the bytes read.
$script:ElevatedLoader = @'
$ErrorActionPreference='Stop';$u=[Text.Encoding]::UTF8
$p=$u.GetString([Convert]::FromBase64String('PATH64'));$b=[IO.File]::ReadAllBytes($p)
if(([BitConverter]::ToString([Security.Cryptography.SHA256]::Create().ComputeHash($b))-replace'-')-ne'HASH'){exit 86}
$j=ConvertFrom-Json $u.GetString($b);$script:Source=$j.source;. ([scriptblock]::Create($j.source))
Save-BatchResult "$p.result" $j.changes
'@

function Save-BatchResult([string]$Path, [object[]]$Changes) {
    # CreateNew, so that an elevated write never goes through something that is already there.
    $stream = [IO.File]::Open($Path, [IO.FileMode]::CreateNew)
    try {
        $bytes = ConvertTo-JsonByte (Invoke-AdminBatch $Changes)
        $stream.Write($bytes, 0, $bytes.Length)
    }
    finally { $stream.Dispose() }
}

function Invoke-Elevated([object[]]$Changes) {
    $path = Get-NativePath "$env:TEMP\wslddp-$([guid]::NewGuid()).json"
    $bytes = ConvertTo-JsonByte @{ source = $script:Source; changes = $Changes }
    $loader = $script:ElevatedLoader.Replace('HASH', (Get-Sha256 $bytes)).Replace('PATH64', [Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($path)))
    # Start-Process would lose the error number that tells a declined prompt from a failure.
    $process = New-Object -TypeName System.Diagnostics.Process
    $process.StartInfo.FileName = Get-PowerShellPath
    $process.StartInfo.Arguments = '-NoProfile -NonInteractive -ExecutionPolicy Bypass -EncodedCommand ' +
        [Convert]::ToBase64String([Text.Encoding]::Unicode.GetBytes($loader))
    $process.StartInfo.Verb = 'runas'
    $process.StartInfo.UseShellExecute = $true
    $process.StartInfo.WindowStyle = 'Hidden'
    try {
        [IO.File]::WriteAllBytes($path, $bytes)
        $null = $process.Start()
        $process.WaitForExit()
        if ($process.ExitCode -eq 86) { throw 'The batch was altered before it ran as administrator, so none of it ran' }
        if ($process.ExitCode -ne 0) { throw "The administrator process ended early, with status $($process.ExitCode)" }
        ConvertFrom-JsonByte ([IO.File]::ReadAllBytes("$path.result"))
    }
    catch {
        $cause = $_.Exception.GetBaseException()
        @{ done = 0; failure = $cause.Message; declined = $cause -is [ComponentModel.Win32Exception] -and $cause.NativeErrorCode -eq 1223 }
    }
    finally {
        [IO.File]::Delete($path)
        [IO.File]::Delete("$path.result")
    }
}
