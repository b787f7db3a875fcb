from auditor.report.votes import probes as probe_rows  # noqa: F401
