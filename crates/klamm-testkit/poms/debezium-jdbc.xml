<?xml version="1.0" encoding="UTF-8"?>
<!-- Debezium's JDBC sink, which brings its drivers. Kafka's own jars come from the worker. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>klamm.testkit</groupId>
  <artifactId>debezium-jdbc</artifactId>
  <version>3.5.0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-jdbc</artifactId>
      <version>3.5.0.Final</version>
    </dependency>
  </dependencies>
</project>
