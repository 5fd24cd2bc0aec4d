<?xml version="1.0"?>
<!-- SPDX-License-Identifier: MIT -->
<!-- The interfaces of io.sinkd1. docs/bus-api.md describes each member, option and error. -->
<node>
  <interface name="io.sinkd1.Manager">
    <method name="Acquire">
      <arg type="a{sv}" name="options" direction="in"/>
      <arg type="o" name="lease" direction="out"/>
    </method>
    <method name="Check">
      <arg type="a{sv}" name="options" direction="in"/>
    </method>
    <property name="Version" type="s" access="read"/>
    <property name="Features" type="as" access="read"/>
  </interface>
  <interface name="io.sinkd1.Sink">
    <property name="Name" type="s" access="read"/>
    <property name="Kind" type="s" access="read"/>
    <property name="Cpus" type="s" access="read"/>
    <property name="Paths" type="a(uas)" access="read"/>
    <property name="State" type="s" access="read"/>
    <property name="Holders" type="ao" access="read"/>
    <property name="Waiters" type="ao" access="read"/>
  </interface>
  <interface name="io.sinkd1.Lease">
    <method name="Start"/>
    <method name="Stop"/>
    <method name="Renew"/>
    <method name="Release"/>
    <method name="Discard"/>
    <method name="Revoke"/>
    <method name="Leave"/>
    <method name="OpenStream">
      <arg type="a{sv}" name="options" direction="in"/>
      <arg type="h" name="stream" direction="out"/>
    </method>
    <method name="Snapshot">
      <arg type="a{sv}" name="options" direction="in"/>
      <arg type="h" name="stream" direction="out"/>
    </method>
    <method name="DiscardSnapshot">
      <arg type="t" name="number" direction="in"/>
    </method>
    <method name="GetDetails">
      <arg type="a{sv}" name="details" direction="out"/>
    </method>
    <signal name="SnapshotKept">
      <arg type="t" name="number"/>
    </signal>
    <property name="Id" type="t" access="read"/>
    <property name="Name" type="s" access="read"/>
    <property name="Uid" type="u" access="read"/>
    <property name="Priority" type="s" access="read"/>
    <property name="Detached" type="b" access="read"/>
    <property name="Sinks" type="as" access="read"/>
    <property name="State" type="s" access="read"/>
    <property name="Started" type="b" access="read"/>
    <property name="Reason" type="s" access="read"/>
    <property name="Position" type="u" access="read"/>
    <property name="Since" type="t" access="read"/>
    <property name="Deadline" type="t" access="read"/>
  </interface>
</node>
