"""The steps of an import, in the order that a rollout takes them. `importer` drives them.

1. `sources` finds the files, `files/` opens each, and `harnesses/` tells what wrote it.
2. `row_expander` makes one plain row of each response. `prompts/` finds the problem in its prompt,
   `problem_lists` fills in what it lacks, and `choices` reads its options.
3. `rows` checks the row's fields.
4. `id_assigner` gives it an id, and a curve that `runs` names after its `paths`.
5. `matching` tells new rollouts from stored ones, whose changed `golds` are corrected.
6. `verdicts/` writes its votes and labels.
7. `survey` counts it for the `summary`.
"""
