<?xml version="1.0" encoding="utf-8"?>
<testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="0" skipped="0" tests="1" time="3.508" timestamp="2026-12-26T16:26:09.993328+00:00" hostname="runner"><testcase classname="Hello.test_hello" name="test_hello[primary=uno]" time="3.384" app_path="/project/Hello"><properties><property name="arduino.primary" value="uno" /><property name="arduino.logs" value="test_hello%5Bprimary%3Duno%5D-59a289e731b21ccc" /><property name="arduino.rounds" value="1" /><property name="arduino.passed" value="1" /><property name="arduino.flaky" value="False" /></properties><system-out>--- dut ---
hello
</system-out></testcase></testsuite></testsuites>
