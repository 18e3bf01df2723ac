"""FHIR R4: the Questionnaire, parsing of its responses, and the resources that the server returns."""
