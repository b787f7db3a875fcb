from auditor.report.lookup import by_curve as by_curve
from auditor.report.lookup import pooled as pooled
