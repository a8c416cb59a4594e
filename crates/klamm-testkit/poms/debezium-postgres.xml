<?xml version="1.0" encoding="UTF-8"?>
<!-- Debezium's PostgreSQL connector. Kafka's own jars come from the worker. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>klamm.testkit</groupId>
  <artifactId>debezium-postgres</artifactId>
  <version>3.7.1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-postgres</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
  </dependencies>
</project>
