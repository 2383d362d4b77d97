- id: lineage-compat-review
  name: lineage-compat review
  description: Fails if a commit breaks a task that reads what it changes.
  entry: lineage-compat review --staged
  args: [dags]
  # DAG files need your own Airflow, providers and packages, so pre-commit builds no environment.
  language: system
  pass_filenames: false
  # A commit that only deletes a file can break its readers too.
  always_run: true
