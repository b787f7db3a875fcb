from auditor.render.terminal import render_comparison as render_comparison
