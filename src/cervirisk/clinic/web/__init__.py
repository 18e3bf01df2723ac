"""The HTTP layer: the API, the FHIR endpoints and the app's pages. It opens no transaction."""
