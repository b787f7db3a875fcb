"""The steps of an import, in the order that a rollout takes them.

1. `sources` finds the files, and `layouts/` tells which harness wrote each.
2. `drafts` makes one plain row of each response, helped by `problem_index` and `verdict_rows`,
   while `merges` watches for a wrong choice of column.
3. `rows` checks the row's fields, and `verdicts` its votes and labels.
4. `entries` gives it a curve, named by `runs` and `paths`, and an id.
5. `matching` tells new rollouts from those that the audit has.
6. `storing`, which drives these steps, checks the new ones' answers and writes them.
7. `attachments` writes their votes and labels, with `sheet_labels` for a sheet that was filled in.
   `activity` keeps the reports on answers and the sightings that an export lists.
8. `tally` counts them for the summary.
"""
