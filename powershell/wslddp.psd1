@{
    RootModule        = 'wslddp.psm1'
    ModuleVersion     = '0.5.0'
    GUID              = '6f0c5b0e-3d0b-4f4b-9a55-7c1f1d0a2b63'
    Author            = 'The wslddp authors'
    Description       = 'The Windows side of wslddp: reads and changes what lets PyTorch jobs in WSL2 reach other PCs.'
    PowerShellVersion = '5.1'
    FunctionsToExport = @('Get-WslDdpFact', 'Invoke-WslDdpChange', 'Sync-WslDdpForward')
    CmdletsToExport   = @()
    VariablesToExport = @()
    AliasesToExport   = @()
}
