from auditor.render.tables import confusion_of as confusion_of
from auditor.render.tables import rates_of as rates_of
