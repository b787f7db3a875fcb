from auditor.rowformat.fields import own_fields as own_fields
