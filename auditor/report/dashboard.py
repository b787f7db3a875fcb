from auditor.report.build import dashboard as dashboard
