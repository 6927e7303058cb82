# The .ps1 files only define things, so they also work joined into one text. That text is what the wslddp
# command sends on standard input, what the elevated process runs and what the scheduled task is given.
$parts = @(Get-ChildItem -LiteralPath $PSScriptRoot -Filter '*.ps1' | Sort-Object -Property Name)
foreach ($part in $parts) { . $part.FullName }
$script:Source = @($parts | ForEach-Object { [IO.File]::ReadAllText($_.FullName) }) -join "`n"
