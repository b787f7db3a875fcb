from auditor.importing.summary import Notes as Notes
