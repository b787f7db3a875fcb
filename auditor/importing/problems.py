from auditor.importing.prompts import identify as identify
