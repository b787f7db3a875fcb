from auditor.render.terminal import grid as grid
from auditor.render.terminal import render_brief as render_brief
from auditor.render.terminal import table as table
