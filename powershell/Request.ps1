# The wslddp command's way in: one request, one answer. The answer is base64, which no code page can damage.

function Invoke-Request($Request) {
    $script:Source = $Request.source
    $answer = @{ outcome = $null; facts = $null; lookup = $null; failure = $null }
    try {
        if ($Request.settle) { Stop-EarlierBatch }
        if (@($Request.changes).Count) { $answer.outcome = Invoke-WslDdpChange -Change @($Request.changes) }
        if ($Request.namesOnly) {
            $adapters = @(Get-Adapter)
            $answer.lookup = @{ adapters = $adapters; resolved = Get-PeerAddress @($Request.names) $adapters }
        }
        else { $answer.facts = Get-WslDdpFact -Peer @($Request.names) }
    }
    catch { $answer.failure = $_.Exception.GetBaseException().Message }
    [Console]::Out.WriteLine('wslddp:' + [Convert]::ToBase64String((ConvertTo-JsonByte $answer)))
}
