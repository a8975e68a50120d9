# psql quotes the variables itself, so no value is ever read as SQL. Both scripts can be repeated.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${instance.name}
data:
  bind.sql: |
    \set ON_ERROR_STOP on
    \set VERBOSITY terse
    \getenv role ROLE
    \getenv password ROLE_PASSWORD
    \getenv limit CONNECTION_LIMIT
    \getenv read_only READ_ONLY
    -- A failing statement must not put the password in the server's log.
    SET log_min_error_statement = panic;
    BEGIN;
    SELECT pg_advisory_xact_lock(1);
    -- Tables belong to this role, so that they outlive the binding that made them.
    SELECT 'CREATE ROLE application' WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'application') \gexec
    GRANT ALL ON SCHEMA public TO application;
    GRANT ALL ON DATABASE :"DBNAME" TO application;
    SELECT format('CREATE ROLE %I', :'role') WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = :'role') \gexec
    SELECT format('ALTER ROLE %I LOGIN CONNECTION LIMIT %s PASSWORD %L', :'role', :'limit'::int, :'password') \gexec
    \if :read_only
      GRANT SELECT ON ALL TABLES IN SCHEMA public TO :"role";
      ALTER DEFAULT PRIVILEGES FOR ROLE application GRANT SELECT ON TABLES TO :"role";
    \else
      GRANT application TO :"role";
      ALTER ROLE :"role" SET role = application;
    \endif
    COMMIT;
  unbind.sql: |
    \set ON_ERROR_STOP on
    \set VERBOSITY terse
    \getenv role ROLE
    SELECT pg_advisory_lock(1);
    SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = :'role') AS is_there \gset
    \if :is_there
      ALTER ROLE :"role" NOLOGIN;
      SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE usename = :'role';
      REASSIGN OWNED BY :"role" TO application;
      DROP OWNED BY :"role";
      DROP ROLE :"role";
    \endif
