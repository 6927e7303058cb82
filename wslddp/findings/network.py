from wslddp.findings.kind import Kind

KINDS: dict[str, Kind] = {}
