-- A small database in SM's schema, with one of each shape of service and dependency.
CREATE TABLE SERVICE_GROUPS (PROVISIONED TEXT, NAME TEXT, FATAL_ERROR_REBOOT TEXT);
INSERT INTO SERVICE_GROUPS VALUES
  ('yes', 'core-services', 'yes'), ('yes', 'extra-services', 'no'), ('yes', 'web-services', 'no'), ('no', 'spare-services', 'no');

CREATE TABLE SERVICE_DOMAIN_MEMBERS (PROVISIONED TEXT, NAME TEXT, SERVICE_GROUP_NAME TEXT, REDUNDANCY_MODEL TEXT,
  N_ACTIVE INT, M_STANDBY INT, SERVICE_GROUP_AGGREGATE TEXT);
INSERT INTO SERVICE_DOMAIN_MEMBERS VALUES
  ('yes', 'controller', 'core-services', 'N + M', 1, 1, 'controller-aggregate'),
  ('yes', 'controller', 'extra-services', 'N + M', 1, 1, ''),
  ('yes', 'controller', 'web-services', 'N', 2, 0, ''),
  ('no', 'controller', 'spare-services', 'N + M', 1, 1, 'controller-aggregate');

CREATE TABLE SERVICES (PROVISIONED TEXT, NAME TEXT, MAX_FAILURES INT, FAIL_COUNTDOWN INT, FAIL_COUNTDOWN_INTERVAL INT, PID_FILE TEXT);
INSERT INTO SERVICES VALUES
  ('yes', 'address', 2, 1, 90000, ''), ('no', 'address6', 2, 1, 90000, ''), ('yes', 'tunnel', 2, 1, 90000, NULL),
  ('yes', 'disk', 2, 1, 90000, ''), ('yes', 'mount', 2, 1, 90000, ''), ('yes', 'database', 7, 3, 30000, '/var/run/database.pid'),
  ('yes', 'watcher', 2, 1, 90000, ''), ('yes', 'directory', 2, 1, 90000, ''), ('yes', 'portal', 2, 1, 90000, ''),
  ('yes', 'spare', 2, 1, 90000, '');

CREATE TABLE SERVICE_GROUP_MEMBERS (PROVISIONED TEXT, NAME TEXT, SERVICE_NAME TEXT, SERVICE_FAILURE_IMPACT TEXT);
INSERT INTO SERVICE_GROUP_MEMBERS SELECT PROVISIONED, 'core-services', NAME, 'critical' FROM SERVICES WHERE rowid <= 6;
INSERT INTO SERVICE_GROUP_MEMBERS VALUES
  ('yes', 'extra-services', 'watcher', 'minor'), ('yes', 'web-services', 'directory', 'critical'),
  ('yes', 'web-services', 'portal', 'major'), ('yes', 'spare-services', 'spare', 'none');

CREATE TABLE SERVICE_INSTANCES (SERVICE_NAME TEXT, INSTANCE_NAME TEXT, INSTANCE_PARAMETERS TEXT);
INSERT INTO SERVICE_INSTANCES VALUES
  ('address', 'address', 'ip=10.0.0.2,nic=eth0,preferred_lft='), ('disk', 'disk:0', 'resource=data'),
  ('mount', 'mount', 'options=noatime,nodiratime,fstype=ext4'), ('database', 'database', 'db_password=a "b" #c,mode=0755');

CREATE TABLE SERVICE_ACTIONS (SERVICE_NAME TEXT, ACTION TEXT, PLUGIN_TYPE TEXT, PLUGIN_CLASS TEXT, PLUGIN_NAME TEXT,
  PLUGIN_COMMAND TEXT, PLUGIN_PARAMETERS TEXT, MAX_TIMEOUT_RETRIES INT, TIMEOUT_IN_SECS INT, INTERVAL_IN_SECS INT);
INSERT INTO SERVICE_ACTIONS
  SELECT NAME, column1, 'ocf-script', 'site', NAME, column2, '', 2, column3, column4
  FROM SERVICES, (VALUES ('enable', 'start', 40, ''), ('disable', 'stop', 60, ''), ('audit-enabled', 'monitor', 15, 30), ('audit-disabled', 'monitor', 15, 28));
INSERT INTO SERVICE_ACTIONS VALUES
  ('disk', 'go-active', 'ocf-script', 'site', 'disk', 'promote', '', 2, 180, ''),
  ('disk', 'go-standby', 'ocf-script', 'site', 'disk', 'demote', '', 2, 50, ''),
  ('watcher', 'go-active', 'ocf-script', 'site', 'watcher', 'active', '', 2, 20, ''),
  ('watcher', 'go-standby', 'ocf-script', 'site', 'watcher', 'standby', '', 2, 20, '');
UPDATE SERVICE_ACTIONS SET PLUGIN_PARAMETERS = 'clone_max=2,notify=true' WHERE SERVICE_NAME = 'disk';
UPDATE SERVICE_ACTIONS SET PLUGIN_TYPE = 'lsb-script', PLUGIN_CLASS = '', PLUGIN_PARAMETERS = 'ARGS=-v',
  PLUGIN_COMMAND = replace(PLUGIN_COMMAND, 'monitor', 'status') WHERE SERVICE_NAME = 'directory';

CREATE TABLE SERVICE_ACTION_RESULTS (PLUGIN_TYPE TEXT, PLUGIN_NAME TEXT, PLUGIN_COMMAND TEXT, PLUGIN_EXIT_CODE TEXT, ACTION_RESULT TEXT);
INSERT INTO SERVICE_ACTION_RESULTS VALUES ('ocf-script', 'default', 'default', '0', 'success'), ('ocf-script', 'mount', 'stop', '1', 'success');

CREATE TABLE SERVICE_DOMAIN_INTERFACES (SERVICE_DOMAIN_INTERFACE TEXT, AUTH_KEY TEXT, NETWORK_ADDRESS TEXT, NETWORK_PEER_ADDRESS TEXT);
INSERT INTO SERVICE_DOMAIN_INTERFACES VALUES ('management-interface', 'key', '10.0.0.3', '10.0.0.4'), ('oam-interface', 'key', '', '');

CREATE TABLE SERVICE_DEPENDENCY (DEPENDENCY_TYPE TEXT, SERVICE_NAME TEXT, ACTION TEXT, DEPENDENT TEXT, DEPENDENT_STATE TEXT);
INSERT INTO SERVICE_DEPENDENCY VALUES
  ('action', 'address', 'enable', 'directory', 'enabled-active'),
  -- The tunnel both starts and stops after the address.
  ('action', 'tunnel', 'enable', 'address', 'enabled-active'),
  ('action', 'tunnel', 'disable', 'address', 'disabled'),
  ('action', 'disk', 'go-active', 'address', 'enabled-active'),
  ('action', 'disk', 'go-active', 'address6', 'enabled-active'),
  ('action', 'mount', 'enable', 'disk', 'enabled-active'),
  ('action', 'disk', 'go-standby', 'mount', 'disabled'),
  ('action', 'disk', 'disable', 'mount', 'disabled'),
  ('action', 'address', 'disable', 'mount', 'disabled'),
  ('action', 'database', 'enable', 'mount', 'enabled-active'),
  ('action', 'mount', 'disable', 'database', 'disabled'),
  ('action', 'watcher', 'enable', 'database', 'enabled-active'),
  ('action', 'portal', 'enable', 'database', 'enabled-active'),
  ('action', 'database', 'disable', 'portal', 'disabled'),
  ('action', 'database', 'disable', '', ''),
  ('state', 'portal', 'not-applicable', 'directory', 'enabled-active');
