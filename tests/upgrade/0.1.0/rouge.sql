BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE chunks (
	run_seq INTEGER NOT NULL, 
	first_row INTEGER NOT NULL, 
	worker_id TEXT, 
	CONSTRAINT pk_chunks PRIMARY KEY (run_seq, first_row), 
	CONSTRAINT fk_chunks_run_seq FOREIGN KEY(run_seq) REFERENCES runs (seq), 
	CONSTRAINT fk_chunks_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id) ON DELETE SET NULL
);
INSERT INTO "chunks" VALUES(2,0,NULL);
CREATE TABLE connections (
	workspace_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	settings JSON NOT NULL, 
	CONSTRAINT pk_connections PRIMARY KEY (workspace_id, id)
);
INSERT INTO "connections" VALUES('default','good','{"id": "good", "url": "http://model.invalid/v1", "model": "good", "api_key_env": null, "concurrency": 1, "timeout_seconds": 60, "max_retries": 2, "system_prompt": null, "sampling": {"temperature": null, "top_p": null, "max_tokens": null, "max_completion_tokens": null, "frequency_penalty": null, "presence_penalty": null, "seed": null, "stop": null}, "extra_body": {}, "structured_output": "json_schema"}');
INSERT INTO "connections" VALUES('default','bad','{"id": "bad", "url": "http://model.invalid/v1", "model": "bad", "api_key_env": null, "concurrency": 1, "timeout_seconds": 60, "max_retries": 2, "system_prompt": null, "sampling": {"temperature": null, "top_p": null, "max_tokens": null, "max_completion_tokens": null, "frequency_penalty": null, "presence_penalty": null, "seed": null, "stop": null}, "extra_body": {}, "structured_output": "json_schema"}');
INSERT INTO "connections" VALUES('default','slow','{"id": "slow", "url": "http://model.invalid/v1", "model": "slow", "api_key_env": null, "concurrency": 1, "timeout_seconds": 60, "max_retries": 2, "system_prompt": null, "sampling": {"temperature": null, "top_p": null, "max_tokens": null, "max_completion_tokens": null, "frequency_penalty": null, "presence_penalty": null, "seed": null, "stop": null}, "extra_body": {}, "structured_output": "json_schema"}');
INSERT INTO "connections" VALUES('default','judge','{"id": "judge", "url": "http://model.invalid/v1", "model": "judge", "api_key_env": null, "concurrency": 1, "timeout_seconds": 60, "max_retries": 2, "system_prompt": null, "sampling": {"temperature": null, "top_p": null, "max_tokens": null, "max_completion_tokens": null, "frequency_penalty": null, "presence_penalty": null, "seed": null, "stop": null}, "extra_body": {}, "structured_output": "json_schema"}');
CREATE TABLE dataset_rows (
	version_seq INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	cells JSON NOT NULL, 
	CONSTRAINT pk_dataset_rows PRIMARY KEY (version_seq, position), 
	CONSTRAINT fk_dataset_rows_version_seq FOREIGN KEY(version_seq) REFERENCES dataset_versions (seq)
);
INSERT INTO "dataset_rows" VALUES(1,0,'{"prompt": "q0", "expected_output": "Yes.", "input_id": "1"}');
INSERT INTO "dataset_rows" VALUES(1,1,'{"prompt": "q1", "expected_output": "Yes. We can.", "input_id": "2"}');
INSERT INTO "dataset_rows" VALUES(1,2,'{"prompt": "q2", "expected_output": "Yes. We can. We can.", "input_id": "3"}');
INSERT INTO "dataset_rows" VALUES(1,3,'{"prompt": "q3", "expected_output": "Yes. We can. We can. We can.", "input_id": "4"}');
INSERT INTO "dataset_rows" VALUES(1,4,'{"prompt": "q4", "expected_output": "Yes. We can. We can. We can. We can.", "input_id": "5"}');
INSERT INTO "dataset_rows" VALUES(1,5,'{"prompt": "q5", "expected_output": "Yes. We can. We can. We can. We can. We can.", "input_id": "6"}');
CREATE TABLE dataset_versions (
	seq INTEGER NOT NULL, 
	dataset_id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	schema_name TEXT NOT NULL, 
	column_names JSON NOT NULL, 
	row_count INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_dataset_versions PRIMARY KEY (seq), 
	CONSTRAINT fk_dataset_versions_dataset_id FOREIGN KEY(dataset_id) REFERENCES datasets (id), 
	CONSTRAINT uq_dataset_versions_dataset_id_version UNIQUE (dataset_id, version)
);
INSERT INTO "dataset_versions" VALUES(1,'accaa85c4159836b',1,'gdi_text_v1','["input_id", "prompt", "expected_output"]',6,'sha256:b6d900d6cd832722c68e10c40a0b7c74437a94d7b14bbadf8925542277f52880','2027-01-02 06:05:17.925470');
CREATE TABLE datasets (
	id TEXT NOT NULL, 
	workspace_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	CONSTRAINT pk_datasets PRIMARY KEY (id), 
	CONSTRAINT fk_datasets_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_datasets_workspace_id_name UNIQUE (workspace_id, name)
);
INSERT INTO "datasets" VALUES('accaa85c4159836b','default','golden','53c69b017b2ef564');
CREATE TABLE eval_configs (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	workspace_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	description TEXT NOT NULL, 
	content JSON NOT NULL, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	CONSTRAINT pk_eval_configs PRIMARY KEY (seq), 
	CONSTRAINT uq_eval_configs_id UNIQUE (id), 
	CONSTRAINT uq_eval_configs_workspace_id_name UNIQUE (workspace_id, name)
);
INSERT INTO "eval_configs" VALUES(1,'951ec517809f68e6','default','good','[evalkeeper upgraded/upgrade-rouge/good]','{"version": "1", "project": "bot", "dataset": "golden@v1", "connection_id": "good", "metrics": ["llm.rouge"], "thresholds": {"llm.rouge": 0.3}}','2027-01-02 06:05:23.709874','2027-01-02 06:05:23.709874');
INSERT INTO "eval_configs" VALUES(2,'448dd41557650e2b','default','slow','[evalkeeper upgraded/upgrade-rouge/slow]','{"version": "1", "project": "bot", "dataset": "golden@v1", "connection_id": "slow", "metrics": ["llm.rouge"], "thresholds": {"llm.rouge": 0.3}}','2027-01-02 06:05:23.751751','2027-01-02 06:05:23.751751');
INSERT INTO "eval_configs" VALUES(3,'56eac8f65fb4e977','default','good-0ad68ce7eccb','Frozen copy of good. Do not edit. [evalkeeper snapshot]','{"version": "1", "project": "bot", "dataset": "golden@v1", "connection_id": "good", "metrics": ["llm.rouge"], "thresholds": {"llm.rouge": 0.3}}','2027-01-02 06:05:24.417184','2027-01-02 06:05:24.417184');
INSERT INTO "eval_configs" VALUES(4,'96332be7925c6286','default','slow-503ee6fc40de','Frozen copy of slow. Do not edit. [evalkeeper snapshot]','{"version": "1", "project": "bot", "dataset": "golden@v1", "connection_id": "slow", "metrics": ["llm.rouge"], "thresholds": {"llm.rouge": 0.3}}','2027-01-02 06:05:37.165717','2027-01-02 06:05:37.165717');
CREATE TABLE metric_configs (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	workspace_id TEXT NOT NULL, 
	metric_name TEXT NOT NULL, 
	config_name TEXT NOT NULL, 
	config_version TEXT NOT NULL, 
	params JSON NOT NULL, 
	description TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	CONSTRAINT pk_metric_configs PRIMARY KEY (seq), 
	CONSTRAINT uq_metric_configs_id UNIQUE (id), 
	CONSTRAINT uq_metric_configs_key UNIQUE (workspace_id, metric_name, config_name, config_version)
);
INSERT INTO "metric_configs" VALUES(1,'c13672ffd28899f3','default','agent.hallucination','default','1.0.0','{"judge_temperature": 0.0, "max_response_length": 8000, "max_tool_calls_length": 24000, "max_total_context": 64000}','The metric''s default params. It applies only to a run that pins it.','2027-01-02 06:05:17.945261','2027-01-02 06:05:17.945261');
INSERT INTO "metric_configs" VALUES(2,'ac5834cc003c53c3','default','agent.step_accuracy','default','1.0.0','{}','The metric''s default params. It applies only to a run that pins it.','2027-01-02 06:05:17.954177','2027-01-02 06:05:17.954177');
INSERT INTO "metric_configs" VALUES(3,'c26fa1ad5a250f20','default','agent.subagent_validity','default','1.0.0','{"min_response_length": 10}','The metric''s default params. It applies only to a run that pins it.','2027-01-02 06:05:17.965728','2027-01-02 06:05:17.965728');
CREATE TABLE partitions (
	workspace_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	type TEXT NOT NULL, 
	selector JSON NOT NULL, 
	CONSTRAINT pk_partitions PRIMARY KEY (workspace_id, id), 
	CONSTRAINT fk_partitions_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
CREATE TABLE projects (
	id TEXT NOT NULL, 
	workspace_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	schema_name TEXT NOT NULL, 
	metrics JSON NOT NULL, 
	CONSTRAINT pk_projects PRIMARY KEY (id), 
	CONSTRAINT uq_projects_workspace_id_name UNIQUE (workspace_id, name)
);
INSERT INTO "projects" VALUES('53c69b017b2ef564','default','bot','gdi_text_v1','["llm.exact_match"]');
CREATE TABLE run_metrics (
	run_seq INTEGER NOT NULL, 
	metric TEXT NOT NULL, 
	metric_config_id TEXT, 
	CONSTRAINT pk_run_metrics PRIMARY KEY (run_seq, metric), 
	CONSTRAINT fk_run_metrics_metric_config_id FOREIGN KEY(metric_config_id) REFERENCES metric_configs (id), 
	CONSTRAINT fk_run_metrics_run_seq FOREIGN KEY(run_seq) REFERENCES runs (seq)
);
INSERT INTO "run_metrics" VALUES(1,'llm.rouge',NULL);
INSERT INTO "run_metrics" VALUES(2,'llm.rouge',NULL);
CREATE TABLE run_rows (
	run_seq INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	arrival INTEGER NOT NULL, 
	response JSON, 
	served_model JSON, 
	CONSTRAINT pk_run_rows PRIMARY KEY (run_seq, position), 
	CONSTRAINT fk_run_rows_run_seq FOREIGN KEY(run_seq) REFERENCES runs (seq), 
	CONSTRAINT uq_run_rows_run_seq_arrival UNIQUE (run_seq, arrival)
);
INSERT INTO "run_rows" VALUES(1,0,0,'"Yes"','"good"');
INSERT INTO "run_rows" VALUES(1,1,1,'"Yes"','"good"');
INSERT INTO "run_rows" VALUES(1,2,2,'"Yes"','"good"');
INSERT INTO "run_rows" VALUES(1,3,3,'"Yes"','"good"');
INSERT INTO "run_rows" VALUES(1,4,4,'"Yes"','"good"');
INSERT INTO "run_rows" VALUES(1,5,5,'"Yes"','"good"');
INSERT INTO "run_rows" VALUES(2,0,0,'"Yes"','"slow"');
INSERT INTO "run_rows" VALUES(2,1,1,'"Yes"','"slow"');
INSERT INTO "run_rows" VALUES(2,2,2,'"Yes"','"slow"');
CREATE TABLE run_tags (
	run_seq INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	value TEXT NOT NULL, 
	CONSTRAINT pk_run_tags PRIMARY KEY (run_seq, "key"), 
	CONSTRAINT fk_run_tags_run_seq FOREIGN KEY(run_seq) REFERENCES runs (seq)
);
INSERT INTO "run_tags" VALUES(1,'evalkeeper.dev/run','upgrade-rouge/passed');
INSERT INTO "run_tags" VALUES(1,'evalkeeper.dev/digest','sha256:0ad68ce7eccbadc3efe0fa9dc02dcdfface473970127d8a49bf58090c9b2c56a');
INSERT INTO "run_tags" VALUES(1,'evalkeeper.dev/share','7a1245edda1ca0e1a31bfe0d3e11b57cc2e1809dcae101b4007f0c2e80f878b8');
INSERT INTO "run_tags" VALUES(1,'evalkeeper.dev/uid','3e38c87e-7697-4d8b-9c9e-b351849bae18');
INSERT INTO "run_tags" VALUES(2,'evalkeeper.dev/run','upgrade-rouge/in-flight');
INSERT INTO "run_tags" VALUES(2,'evalkeeper.dev/digest','sha256:503ee6fc40deb4b92fc984ce68df4003e22a4e45baabca30a4fa5b66e35b1e8b');
INSERT INTO "run_tags" VALUES(2,'evalkeeper.dev/uid','e70002cc-a431-494e-b9fd-eea84c4711e8');
CREATE TABLE run_units (
	run_seq INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	input_id JSON NOT NULL, 
	first_trace INTEGER NOT NULL, 
	last_trace INTEGER NOT NULL, 
	span_index INTEGER, 
	CONSTRAINT pk_run_units PRIMARY KEY (run_seq, position), 
	CONSTRAINT fk_run_units_run_seq FOREIGN KEY(run_seq) REFERENCES runs (seq)
);
CREATE TABLE runs (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	workspace_id TEXT NOT NULL, 
	idempotency_key TEXT, 
	request_digest TEXT NOT NULL, 
	version_seq INTEGER NOT NULL, 
	"plan" JSON NOT NULL, 
	lane TEXT, 
	status TEXT NOT NULL, 
	gate TEXT, 
	error JSON, 
	done_by_target JSON NOT NULL, 
	served_models JSON NOT NULL, 
	tallies JSON NOT NULL, 
	created_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	CONSTRAINT pk_runs PRIMARY KEY (seq), 
	CONSTRAINT fk_runs_version_seq FOREIGN KEY(version_seq) REFERENCES dataset_versions (seq), 
	CONSTRAINT uq_runs_id UNIQUE (id), 
	CONSTRAINT uq_runs_workspace_id_idempotency_key UNIQUE (workspace_id, idempotency_key)
);
INSERT INTO "runs" VALUES(1,'b964aa36f38b08b7','default','3e38c87e-7697-4d8b-9c9e-b351849bae18','sha256:9f98c033b2f7a92ae4b247ff0efa0f09dc60464c7ec256a2b6697f5f2cc8938c',1,'{"eval_config_id": "56eac8f65fb4e977", "project": "bot", "dataset": "golden@v1", "pipeline": null, "sut_id": null, "connection": {"id": "good", "url": "http://model.invalid/v1", "model": "good", "api_key_env": null, "concurrency": 1, "timeout_seconds": 60.0, "max_retries": 2, "system_prompt": null, "sampling": {"temperature": null, "top_p": null, "max_tokens": null, "max_completion_tokens": null, "frequency_penalty": null, "presence_penalty": null, "seed": null, "stop": null}, "extra_body": {}, "structured_output": "json_schema"}, "judge_connection": null, "targets": [{"scope": {"partition_type": null, "partition_id": null, "selector": {}}, "metrics": [{"name": "llm.rouge", "version": "1+rouge-score.0.1.2", "per_row": true, "judged": false, "params": {}, "pin": null, "pin_id": null}], "first_row": 0, "row_count": 6}], "thresholds": {"llm.rouge": 0.3}, "tags": {"evalkeeper.dev/run": "upgrade-rouge/passed", "evalkeeper.dev/digest": "sha256:0ad68ce7eccbadc3efe0fa9dc02dcdfface473970127d8a49bf58090c9b2c56a", "evalkeeper.dev/share": "7a1245edda1ca0e1a31bfe0d3e11b57cc2e1809dcae101b4007f0c2e80f878b8", "evalkeeper.dev/uid": "3e38c87e-7697-4d8b-9c9e-b351849bae18"}, "warnings": []}','default/good','completed','passed',NULL,'[6]','["good"]','[{"llm.rouge": {"units": 194108998159947630182815236096, "weight": 6, "count": 6, "error_count": 0, "reached": 3}}]','2027-01-02 06:05:24.748217','2027-01-02 06:05:34.690442');
INSERT INTO "runs" VALUES(2,'6bd605efccfb6dc9','default','e70002cc-a431-494e-b9fd-eea84c4711e8','sha256:9feab660121ea1519a2e6e110d10abb3aa94c0644bcfff996753a43cc0d9fdc9',1,'{"eval_config_id": "96332be7925c6286", "project": "bot", "dataset": "golden@v1", "pipeline": null, "sut_id": null, "connection": {"id": "slow", "url": "http://model.invalid/v1", "model": "slow", "api_key_env": null, "concurrency": 1, "timeout_seconds": 60.0, "max_retries": 2, "system_prompt": null, "sampling": {"temperature": null, "top_p": null, "max_tokens": null, "max_completion_tokens": null, "frequency_penalty": null, "presence_penalty": null, "seed": null, "stop": null}, "extra_body": {}, "structured_output": "json_schema"}, "judge_connection": null, "targets": [{"scope": {"partition_type": null, "partition_id": null, "selector": {}}, "metrics": [{"name": "llm.rouge", "version": "1+rouge-score.0.1.2", "per_row": true, "judged": false, "params": {}, "pin": null, "pin_id": null}], "first_row": 0, "row_count": 6}], "thresholds": {"llm.rouge": 0.3}, "tags": {"evalkeeper.dev/run": "upgrade-rouge/in-flight", "evalkeeper.dev/digest": "sha256:503ee6fc40deb4b92fc984ce68df4003e22a4e45baabca30a4fa5b66e35b1e8b", "evalkeeper.dev/uid": "e70002cc-a431-494e-b9fd-eea84c4711e8"}, "warnings": []}','default/slow','running',NULL,NULL,'[3]','["slow"]','[{"llm.rouge": {"units": 145251631276151288520194916352, "weight": 3, "count": 3, "error_count": 0, "reached": 3}}]','2027-01-02 06:05:37.318894',NULL);
CREATE TABLE scores (
	run_seq INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	metric TEXT NOT NULL, 
	score DOUBLE, 
	error JSON, 
	reason JSON, 
	CONSTRAINT pk_scores PRIMARY KEY (run_seq, position, metric), 
	CONSTRAINT fk_scores_run_seq_position FOREIGN KEY(run_seq, position) REFERENCES run_rows (run_seq, position)
);
INSERT INTO "scores" VALUES(1,0,'llm.rouge',1.0,NULL,NULL);
INSERT INTO "scores" VALUES(1,1,'llm.rouge',0.5,NULL,NULL);
INSERT INTO "scores" VALUES(1,2,'llm.rouge',3.3333333333333337034e-01,NULL,NULL);
INSERT INTO "scores" VALUES(1,3,'llm.rouge',0.25,NULL,NULL);
INSERT INTO "scores" VALUES(1,4,'llm.rouge',1.99999999999999983346e-01,NULL,NULL);
INSERT INTO "scores" VALUES(1,5,'llm.rouge',1.6666666666666668517e-01,NULL,NULL);
INSERT INTO "scores" VALUES(2,0,'llm.rouge',1.0,NULL,NULL);
INSERT INTO "scores" VALUES(2,1,'llm.rouge',0.5,NULL,NULL);
INSERT INTO "scores" VALUES(2,2,'llm.rouge',3.3333333333333337034e-01,NULL,NULL);
CREATE TABLE seeded_defaults (
	workspace_id TEXT NOT NULL, 
	metric_name TEXT NOT NULL, 
	CONSTRAINT pk_seeded_defaults PRIMARY KEY (workspace_id, metric_name)
);
INSERT INTO "seeded_defaults" VALUES('default','agent.hallucination');
INSERT INTO "seeded_defaults" VALUES('default','agent.step_accuracy');
INSERT INTO "seeded_defaults" VALUES('default','agent.subagent_validity');
CREATE TABLE shares (
	lane TEXT NOT NULL, 
	worker_id TEXT NOT NULL, 
	slots INTEGER NOT NULL, 
	CONSTRAINT pk_shares PRIMARY KEY (lane, worker_id), 
	CONSTRAINT fk_shares_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id) ON DELETE CASCADE
);
CREATE TABLE suts (
	workspace_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	connection_id TEXT, 
	CONSTRAINT pk_suts PRIMARY KEY (workspace_id, id), 
	CONSTRAINT fk_suts_workspace_id_connection_id FOREIGN KEY(workspace_id, connection_id) REFERENCES connections (workspace_id, id)
);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT pk_workers PRIMARY KEY (id)
);
CREATE INDEX ix_runs_status ON runs (status);
CREATE INDEX ix_runs_workspace_id ON runs (workspace_id);
CREATE INDEX ix_run_metrics_metric_config_id ON run_metrics (metric_config_id);
CREATE INDEX ix_run_tags_key_value_run_seq ON run_tags ("key", value, run_seq);
CREATE INDEX ix_chunks_worker_id ON chunks (worker_id);
COMMIT;
