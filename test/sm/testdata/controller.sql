-- The core of a StarlingX controller in SM's schema, before Puppet has run. Every agent is a stand-in.
CREATE TABLE listing (grp TEXT, name TEXT, provisioned TEXT, impact TEXT, kind TEXT, needs TEXT);
INSERT INTO listing VALUES
  ('directory-services',  'open-ldap',        'yes', 'critical', 'lsb', ''),
  ('web-services',        'horizon',          'yes', 'critical', 'lsb', ''),
  ('controller-services', 'management-ipv4',  'no',  'critical', 'ocf', 'open-ldap'),
  ('controller-services', 'management-ipv6',  'no',  'critical', 'ocf', 'open-ldap'),
  ('oam-services',        'oam-ipv4',         'no',  'critical', 'ocf', 'management-ipv4'),
  ('oam-services',        'haproxy',          'yes', 'critical', 'lsb', 'oam-ipv4'),
  ('controller-services', 'drbd-pg',          'yes', 'critical', 'ocf', ''),
  ('controller-services', 'pg-fs',            'yes', 'critical', 'ocf', 'drbd-pg'),
  ('controller-services', 'postgres',         'yes', 'critical', 'ocf', 'pg-fs'),
  ('controller-services', 'etcd',             'yes', 'critical', 'lsb', 'management-ipv4'),
  ('controller-services', 'fm-mgr',           'yes', 'critical', 'lsb', 'postgres'),
  ('controller-services', 'sysinv-conductor', 'yes', 'critical', 'ocf', 'postgres'),
  ('controller-services', 'mtc-agent',        'yes', 'critical', 'ocf', 'sysinv-conductor'),
  ('controller-services', 'cert-alarm',       'no',  'major',    'ocf', 'fm-mgr'),
  ('cloud-services',      'keystone',         'yes', 'critical', 'ocf', 'postgres'),
  ('vim-services',        'vim',              'yes', 'critical', 'ocf', 'mtc-agent'),
  ('vim-services',        'vim-api',          'yes', 'critical', 'ocf', 'vim'),
  ('storage-services',    'ceph-osd',         'no',  'minor',    'lsb', '');

CREATE TABLE SERVICE_GROUPS AS
  SELECT DISTINCT iif(grp = 'storage-services', 'no', 'yes') AS PROVISIONED, grp AS NAME FROM listing;
CREATE TABLE SERVICE_DOMAIN_MEMBERS AS
  SELECT PROVISIONED, 'controller' AS NAME, NAME AS SERVICE_GROUP_NAME, 'N + M' AS REDUNDANCY_MODEL, 1 AS N_ACTIVE,
    'controller-aggregate' AS SERVICE_GROUP_AGGREGATE FROM SERVICE_GROUPS;
UPDATE SERVICE_DOMAIN_MEMBERS SET REDUNDANCY_MODEL = 'N', N_ACTIVE = 2
  WHERE SERVICE_GROUP_NAME IN ('directory-services', 'web-services', 'storage-services');

CREATE TABLE SERVICES AS
  SELECT provisioned AS PROVISIONED, name AS NAME, 2 AS MAX_FAILURES, 1 AS FAIL_COUNTDOWN, 90000 AS FAIL_COUNTDOWN_INTERVAL,
    iif(name = 'drbd-pg', '', '$DIR/${node.name}/root/var/run/' || name || '.pid') AS PID_FILE FROM listing;
CREATE TABLE SERVICE_GROUP_MEMBERS AS
  SELECT provisioned AS PROVISIONED, grp AS NAME, name AS SERVICE_NAME, impact AS SERVICE_FAILURE_IMPACT FROM listing;

CREATE TABLE SERVICE_ACTIONS AS
  SELECT name AS SERVICE_NAME, column1 AS ACTION, kind || '-script' AS PLUGIN_TYPE, 'site' AS PLUGIN_CLASS,
    iif(kind = 'lsb', '$DIR/init.d/' || name, name) AS PLUGIN_NAME, iif(kind = 'lsb', column3, column2) AS PLUGIN_COMMAND,
    2 AS MAX_TIMEOUT_RETRIES, 20 AS TIMEOUT_IN_SECS, 30 AS INTERVAL_IN_SECS
  FROM listing, (VALUES ('enable', 'start', 'start'), ('disable', 'stop', 'stop'), ('audit-enabled', 'monitor', 'status'));
INSERT INTO SERVICE_ACTIONS VALUES
  ('drbd-pg', 'go-active', 'ocf-script', 'site', 'drbd-pg', 'promote', 2, 180, ''),
  ('drbd-pg', 'go-standby', 'ocf-script', 'site', 'drbd-pg', 'demote', 2, 180, '');
-- Only sm-notify can explain a look at it within a test.
UPDATE SERVICE_ACTIONS SET INTERVAL_IN_SECS = 3600 WHERE SERVICE_NAME = 'horizon';

CREATE TABLE SERVICE_DEPENDENCY AS
  SELECT 'action' AS DEPENDENCY_TYPE, name AS SERVICE_NAME, 'enable' AS ACTION, needs AS DEPENDENT, 'enabled-active' AS DEPENDENT_STATE
    FROM listing WHERE needs != ''
  UNION ALL SELECT 'action', needs, 'disable', name, 'disabled' FROM listing WHERE needs NOT IN ('', 'open-ldap');
