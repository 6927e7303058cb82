"""The Windows side: its facts, the call to the PowerShell module, and .wslconfig."""
